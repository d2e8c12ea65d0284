// Converts any exception to hone::Error.
#pragma once

#include "support/error.h"

namespace hone {

inline constexpr const char* kOutOfMemory = "out of memory";

// The exception that is being handled, as an Error.
Error current_error();

}  // namespace hone
