// A libcuda.so.1 over the PTX emulator. It aborts the program that breaks one of the driver's documented
// rules, does a stream's work only when it must, and has a clock that counts instructions.
//
// STAND_IN_CUDA holds its settings, as NAME=VALUE with commas between:
//   gpus, capability, version, memory    what the machine has
//   failing_call, failure                the call with this number, from 1, gives that CUresult
//   refused, faulty                      PTX that has this text does not load, or faults the context
#pragma once

#include <cstdint>

#include "runtime/cuda/driver.h"

extern "C" {

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define HONE_DECLARE_CALL(name, symbol, parameters) int symbol parameters;
HONE_CUDA_CALLS(HONE_DECLARE_CALL)

// Starts afresh with these settings.
void stand_in_reset(const char* settings);
// How often the function was called. "" counts all calls, "held" what is not yet freed, and "uploaded" bytes.
int64_t stand_in_count(const char* symbol);
}
