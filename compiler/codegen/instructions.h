// Inside this folder: operations that LLVM's IR lacks, as a processor's own instructions where it has them.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "compiler/expr/expr.h"
#include "support/target.h"

namespace hone::codegen {

// LLVM's names for the target's features, or nothing.
std::string llvm_features(const Target& target);

llvm::Value* emit_multiply_high(llvm::IRBuilder<>& ir, llvm::Value* a, llvm::Value* b);

llvm::Value* emit_clip_to_byte(llvm::IRBuilder<>& ir, const Target& target, llvm::Value* value);

// Null where the target has no instruction for it.
llvm::Value* emit_dot(llvm::IRBuilder<>& ir, const Target& target, Word word, llvm::Value* total,
                      llvm::Value* left, llvm::Value* right);

// The same product in plain arithmetic.
Expr written_out(const Expr& dot);

llvm::Value* emit_table(llvm::IRBuilder<>& ir, const std::vector<int64_t>& entries, llvm::Value* index);

}  // namespace hone::codegen
