// Inside this folder: expressions and memory accesses as LLVM IR.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <string>
#include <unordered_map>

#include "compiler/codegen/instructions.h"
#include "compiler/expr/expr.h"
#include "support/target.h"

namespace hone::codegen {

void mark_invariant(llvm::LoadInst* load);

class ExprTranslator {
 public:
  ExprTranslator(llvm::IRBuilder<>& ir, llvm::Value* dims, const Target& target, Instructions& instructions)
      : ir_(ir),
        dims_(dims),
        instructions_(instructions),
        is_narrow_(target.address_bytes() == 4),
        is_gpu_(target.is_gpu()) {}

  llvm::Type* type_of(Type type) const;

  // `multiple` is a power of two that is known to divide the value. For an address, that is its alignment.
  void bind(const Expr& variable, llvm::Value* value, int64_t multiple = 1);
  void bind_slot(const Expr& variable, llvm::Value* slot);  // For a variable that may be assigned.
  // Supplies the dimensions as values, as a GPU kernel's parameters do. `dims` is then not read.
  void bind_dimensions(std::vector<llvm::Value*> values) { dimensions_ = std::move(values); }
  llvm::Value* slot_of(const Expr& variable) const { return bindings_.at(variable->name).value; }

  // Equal expressions share one value within a statement. Between statements, memory may change.
  void start_statement() {
    values_.clear();
    low_halves_.clear();
  }

  llvm::Value* value(const Expr& expr);
  void store(const Expr& address, const Expr& stored, const Expr& mask);

  // Whether the index is computed in 32 bits, as it is on Hexagon and GPUs if its range fits. `low_half`
  // gives any index's low 32 bits.
  bool narrows(const Expr& expr) const;
  llvm::Value* low_half(const Expr& index);

  // The largest power of two, up to HONE_ALIGNMENT, that is known to divide an index or an address.
  int64_t multiple_of(const Expr& expr) const;

 private:
  struct Binding {
    llvm::Value* value = nullptr;
    bool is_slot = false;
    size_t age = 0;  // The order of binding, so higher for the variables of inner loops.
    int64_t multiple = 1;
  };

  llvm::Value* translate(const Expr& expr);
  llvm::Value* constant(const Expr& expr);
  llvm::Value* sum(const Expr& expr, bool low);
  llvm::Value* translate_low_half(const Expr& index);
  llvm::Value* address(const Expr& expr);
  llvm::Value* float_operation(const Expr& expr);
  llvm::Value* integer_operation(const Expr& expr);
  llvm::Value* divide(const Expr& expr);
  llvm::Value* divide_naturals(llvm::Value* a, llvm::Value* b);
  llvm::Value* compare(const Expr& expr);
  llvm::Value* convert(const Expr& expr);
  llvm::Value* load(const Expr& expr);
  llvm::Value* shuffle(const Expr& expr);
  llvm::Value* as_stored(llvm::Value* value, Type type);
  llvm::Value* as_vector(llvm::Value* value);
  Access access_of(const Expr& address, Type type, const Expr& mask);
  size_t age_of(const Expr& expr);

  llvm::IRBuilder<>& ir_;
  llvm::Value* dims_;
  std::vector<llvm::Value*> dimensions_;
  Instructions& instructions_;
  bool is_narrow_;
  bool is_gpu_;
  std::unordered_map<std::string, Binding> bindings_;
  std::unordered_map<Expr, llvm::Value*, ExprHash> values_;
  std::unordered_map<Expr, llvm::Value*, ExprHash> low_halves_;
  std::unordered_map<Expr, size_t, ExprHash> ages_;
};

}  // namespace hone::codegen
