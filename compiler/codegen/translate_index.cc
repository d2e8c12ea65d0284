// The index arithmetic of ExprTranslator.
#include <algorithm>
#include <bit>

#include "compiler/codegen/translate_expr.h"
#include "runtime/kernel_abi.h"

namespace hone::codegen {
namespace {

using llvm::Value;

int64_t multiple_in(int64_t number) {
  return int64_t{1} << std::countr_zero(static_cast<uint64_t>(number) | HONE_ALIGNMENT);
}

}  // namespace

size_t ExprTranslator::age_of(const Expr& expr) {
  if (ages_.contains(expr)) return ages_.at(expr);
  if (expr->op == Op::variable) {
    const auto found = bindings_.find(expr->name);
    return found == bindings_.end() ? 0 : found->second.age;
  }
  size_t age = 0;
  for (const Expr& arg : expr->args) age = std::max(age, age_of(arg));
  return ages_[expr] = age;
}

// Terms of outer loops come first, so that their partial sums can be hoisted.
Value* ExprTranslator::sum(const Expr& expr, bool low) {
  const auto of = [&](const Expr& term) { return low ? low_half(term) : value(term); };
  std::vector<std::pair<size_t, size_t>> order;
  for (size_t i = 0; i < expr->args.size(); ++i) order.emplace_back(age_of(expr->args[i]), i);
  std::ranges::sort(order);
  Value* total = nullptr;
  for (const auto& [age, i] : order) {
    Value* term = of(expr->args[i]);
    if (expr->numbers[i] != 1) term = ir_.CreateMul(term, of(expr->numbers[i]));
    total = total == nullptr ? term : ir_.CreateAdd(total, term);
  }
  return expr->integer == 0 ? total : ir_.CreateAdd(total, of(expr->integer));
}

// The constant part is added last, so that neighbouring accesses share a register and differ in displacement.
Value* ExprTranslator::address(const Expr& expr) {
  Value* base = value(expr->args[0]);
  const bool is_short = is_narrow_ || base->getType()->getPointerAddressSpace() == kSharedMemory;
  const auto of = [&](const Expr& index) {
    return is_short && index->type == Type{} ? low_half(index) : value(index);
  };
  llvm::Type* element = ir_.getIntNTy(8 * expr->integer);
  const Expr& index = expr->args[1];
  const int64_t fixed = index->op == Op::sum ? index->integer : 0;
  Value* moved = ir_.CreateGEP(element, base, of(fixed == 0 ? index : index - fixed));
  return fixed == 0 ? moved : ir_.CreateGEP(element, moved, of(fixed));
}

bool ExprTranslator::narrows(const Expr& expr) const {
  return (is_narrow_ || is_gpu_) && expr->type == Type{} && expr->range.min >= INT32_MIN &&
         expr->range.max < INT32_MAX;
}

Value* ExprTranslator::low_half(const Expr& index) {
  if (const auto found = low_halves_.find(index); found != low_halves_.end()) return found->second;
  Value* translated = translate_low_half(index);
  return low_halves_[index] = translated;
}

Value* ExprTranslator::translate_low_half(const Expr& index) {
  const std::vector<Expr>& args = index->args;
  if (index->op == Op::sum) return sum(index, true);
  if (index->op == Op::product) {
    Value* product = low_half(args[0]);
    for (size_t i = 1; i < args.size(); ++i) product = ir_.CreateMul(product, low_half(args[i]));
    return product;
  }
  if (args.size() == 2 && narrows(args[0]) && narrows(args[1])) {
    Value* a = low_half(args[0]);
    Value* b = low_half(args[1]);
    if (index->op == Op::min) return ir_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, a, b);
    if (index->op == Op::max) return ir_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, a, b);
    if (index->op == Op::floor_div && args[0]->range.min >= 0 && args[1]->range.min > 0)
      return divide_naturals(a, b);
  }
  Value* whole = translate(index);
  const auto* widened = llvm::dyn_cast<llvm::SExtInst>(whole);
  if (widened != nullptr && widened->getSrcTy() == ir_.getInt32Ty()) return widened->getOperand(0);
  return ir_.CreateTrunc(whole, ir_.getInt32Ty());
}

int64_t ExprTranslator::multiple_of(const Expr& expr) const {
  const std::vector<Expr>& args = expr->args;
  int64_t multiple = 1;
  switch (expr->op) {
    case Op::constant: return multiple_in(expr->integer);
    case Op::variable: return bindings_.at(expr->name).multiple;
    case Op::sum:
      multiple = multiple_in(expr->integer);
      for (size_t i = 0; i < args.size(); ++i)
        multiple = std::min(multiple, multiple_in(expr->numbers[i]) * multiple_of(args[i]));
      return multiple;
    case Op::product:
      for (const Expr& factor : args) multiple = multiple_in(multiple * multiple_of(factor));
      return multiple;
    case Op::min:
    case Op::max:
    case Op::select:
      if (expr->type != Type{} && expr->type != Type{DType::address}) return 1;
      return std::min(multiple_of(args.end()[-2]), multiple_of(args.back()));
    case Op::offset: return std::min(multiple_of(args[0]), multiple_of(args[1]) * multiple_in(expr->integer));
    default: return 1;
  }
}

}  // namespace hone::codegen
