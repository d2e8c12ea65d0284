/* Inside this folder: the loader of a DSP's FastRPC shell. */
#pragma once

#include "runtime/dynamic_loader.h"

void* dlopenbuf(const char* name, const char* object, int bytes, int flags);

/* Only under the emulator: a bit set of what the power votes so far have requested. */
enum { EMULATED_COMPUTE_CLASS = 1, EMULATED_HVX_ON = 2, EMULATED_FIXED_CLOCKS = 4 };
int emulated_power(void);
