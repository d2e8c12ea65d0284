// The CUDA driver API on top of the emulator. It is for one thread, accepts libraries of every GPU target,
// and does all work synchronously.
#pragma once

#include <string>

#include "gpu_emulator/module.h"
#include "runtime/cuda/driver.h"

namespace hone::ptx {

const HoneCuda& driver();

// A HoneCudaFinder.
void* find_call(const char* symbol);

// The message of the last call that failed.
const std::string& last_fault();

// Totals since the program started.
const Counts& counts();

}  // namespace hone::ptx
