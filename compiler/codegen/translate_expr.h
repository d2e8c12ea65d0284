// Inside this folder: expressions and memory accesses as LLVM IR.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <string>
#include <unordered_map>

#include "compiler/expr/expr.h"
#include "support/target.h"

namespace hone::codegen {

class ExprTranslator {
 public:
  ExprTranslator(llvm::IRBuilder<>& ir, llvm::Value* dims, const Target& target)
      : ir_(ir), dims_(dims), target_(target), has_avx512_(target.cpu == "x86-64-v4") {}

  llvm::Type* type_of(Type type) const;

  void bind(const Expr& variable, llvm::Value* value);
  void bind_slot(const Expr& variable, llvm::Value* slot);  // For a variable that may be assigned.
  llvm::Value* slot_of(const Expr& variable) const { return bindings_.at(variable->name).value; }

  // Equal expressions share one value within a statement. Between statements, memory may change.
  void start_statement() { values_.clear(); }

  llvm::Value* value(const Expr& expr);
  void store(const Expr& address, const Expr& stored, const Expr& mask);

 private:
  struct Binding {
    llvm::Value* value = nullptr;
    bool is_slot = false;
    size_t age = 0;  // Higher for those bound later, and so in inner loops.
  };

  llvm::Value* translate(const Expr& expr);
  llvm::Value* constant(const Expr& expr);
  llvm::Value* sum(const Expr& expr);
  llvm::Value* address(const Expr& expr);
  llvm::Value* float_operation(const Expr& expr);
  llvm::Value* integer_operation(const Expr& expr);
  llvm::Value* divide(const Expr& expr);
  llvm::Value* compare(const Expr& expr);
  llvm::Value* convert(const Expr& expr);
  llvm::Value* load(const Expr& expr);
  llvm::Value* shuffle(const Expr& expr);
  llvm::Value* lookup(const Expr& expr);
  llvm::Value* as_stored(llvm::Value* value, Type type);
  llvm::Value* as_vector(llvm::Value* value);
  llvm::Value* mask_for(const Expr& mask, DType element);
  size_t age_of(const Expr& expr);

  llvm::IRBuilder<>& ir_;
  llvm::Value* dims_;
  const Target& target_;
  bool has_avx512_;
  std::unordered_map<std::string, Binding> bindings_;
  std::unordered_map<Expr, llvm::Value*, ExprHash> values_;
  std::unordered_map<Expr, size_t, ExprHash> ages_;
};

}  // namespace hone::codegen
