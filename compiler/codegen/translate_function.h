// Inside this folder: the loop IR's statements as LLVM IR.
#pragma once

#include <string>

#include "compiler/loop/function.h"
#include "support/target.h"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace hone::codegen {

llvm::Function* translate_function(const loop::Function& function, const std::string& name,
                                   const Target& target, llvm::Module& module);

}  // namespace hone::codegen
