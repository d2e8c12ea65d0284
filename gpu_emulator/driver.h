// CUDA's driver over the emulator, for one thread: a GPU that runs every library, and does all work at once.
#pragma once

#include <string>

#include "gpu_emulator/module.h"
#include "runtime/cuda/driver.h"

namespace hone::ptx {

const HoneCuda& driver();

// A HoneCudaFinder.
void* find_call(const char* symbol);

// Why the last call that failed did.
const std::string& last_fault();

// Since the program started.
const Counts& counts();

}  // namespace hone::ptx
