/* Inside this folder: the loader of a DSP's FastRPC shell. */
#pragma once

#include "runtime/dynamic_loader.h"

void* dlopenbuf(const char* name, const char* object, int bytes, int flags);
