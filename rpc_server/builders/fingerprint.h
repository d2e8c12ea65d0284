// Tells whether two machines' compilers give the same code.
#pragma once

#include "rpc_server/compiling/compilers.h"

namespace hone {

// It differs between versions of hone's code generator, of LLVM and of its linker.
std::string fingerprint_of(const Compilers& compilers);

}  // namespace hone
