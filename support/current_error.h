// Gives any exception the project's one error type.
#pragma once

#include "support/error.h"

namespace hone {

inline constexpr const char* kOutOfMemory = "out of memory";

// Of the exception that is being handled.
Error current_error();

}  // namespace hone
