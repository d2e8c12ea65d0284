// A libcuda.so.1 over the PTX emulator. It aborts the program that breaks one of the driver's documented
// rules, does a stream's work only when it must, and has a clock that counts instructions.
//
// STAND_IN_CUDA holds its settings, as NAME=VALUE with commas between:
//   gpus, capability, version, memory    what the machine has
//   failing_call, failure                the call with this number, from 1, gives that CUresult
//   refused, faulty                      PTX that has this text does not load, or faults the context
//   cubins                               1 if those load, though they can never be launched
#pragma once

#include <cstdint>

#include "runtime/cuda/driver.h"

extern "C" {

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define HONE_DECLARE_CALL(name, symbol, parameters) int symbol parameters;
HONE_CUDA_CALLS(HONE_DECLARE_CALL)

// What a program that uses hone's library may call besides.
// NOLINTBEGIN(readability-identifier-naming)
int cuStreamBeginCapture_v2(void* stream, int mode);
int cuStreamEndCapture(void* stream, void** graph);
// NOLINTEND(readability-identifier-naming)

// Starts afresh with these settings.
void stand_in_reset(const char* settings);
// How often the function was called. "" counts all calls, "held" what is not yet freed, "uploaded" bytes,
// "pageable" copies of memory that is not pinned, and "compiled" modules of PTX.
int64_t stand_in_count(const char* symbol);
}
