// Tells whether two machines' compilers give the same code.
#pragma once

#include "rpc_server/compiling/compilers.h"

namespace hone {

// A hash of the compiled self-test, which changes with hone's code generator, LLVM and the linker.
std::string fingerprint_of(const Compilers& compilers);

}  // namespace hone
