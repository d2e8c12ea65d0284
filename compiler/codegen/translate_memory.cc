// The loads and stores of ExprTranslator.
#include <algorithm>

#include "compiler/codegen/translate_expr.h"

namespace hone::codegen {
namespace {

using llvm::Value;

Type stored_type(Type type) { return {type.dtype == DType::boolean ? DType::uint8 : type.dtype, type.lanes}; }

struct Stretch {
  Expr begin;
  Expr end;
};

// The range of a mask's active lanes, if the mask's form shows that they are contiguous.
std::optional<Stretch> stretch_of(const Expr& mask) {
  const int64_t lanes = mask->type.lanes;
  const std::vector<Expr>& args = mask->args;
  if (mask->op == Op::broadcast) return Stretch{0, select(args[0], lanes, 0)};
  if (mask->op == Op::lane_list) {
    const std::vector<int64_t>& marks = mask->numbers;
    const auto begin = std::ranges::find(marks, 1);
    const auto end = std::find(begin, marks.end(), 0);
    if (std::count(end, marks.end(), 1) > 0) return {};
    return Stretch{begin - marks.begin(), end - marks.begin()};
  }
  if (mask->op == Op::bit_and) {
    const std::optional<Stretch> a = stretch_of(args[0]);
    const std::optional<Stretch> b = stretch_of(args[1]);
    if (!a || !b) return {};
    return Stretch{max(a->begin, b->begin), min(a->end, b->end)};
  }
  if ((mask->op != Op::less && mask->op != Op::less_equal) || args[0]->op != Op::lane_list ||
      args[0]->type.dtype != DType::int32)
    return {};
  const int64_t step = args[0]->numbers[1];
  for (int64_t lane = 0; lane < lanes; ++lane) {
    if (std::abs(step) != 1 || args[0]->numbers[lane] != lane * step) return {};
  }
  Expr bound;
  if (args[1]->op == Op::constant) bound = args[1]->integer;
  if (args[1]->op == Op::broadcast) bound = args[1]->args[0];
  if (!bound.defined()) return {};
  if (bound->op == Op::cast && bound->args[0]->type == Type{}) bound = bound->args[0];
  bound = cast(DType::int64, bound) + (mask->op == Op::less ? 0 : 1);
  return step == 1 ? Stretch{0, bound} : Stretch{1 - bound, lanes};
}

}  // namespace

Value* ExprTranslator::as_stored(Value* value, Type type) {
  return type.dtype == DType::boolean ? ir_.CreateZExt(value, type_of(stored_type(type))) : value;
}

// LLVM's masked accesses take only vectors.
Value* ExprTranslator::as_vector(Value* value) {
  return value->getType()->isVectorTy() ? value : ir_.CreateVectorSplat(1, value);
}

Access ExprTranslator::access_of(const Expr& address, Type type, const Expr& mask) {
  const int64_t element = type.dtype == DType::address ? (is_narrow_ ? 4 : 8) : size_of(type.dtype);
  const int64_t known = (is_narrow_ || is_gpu_) && address->type.lanes == 1 ? multiple_of(address) : 1;
  Access access{value(address), llvm::Align(std::max(element, known))};
  if (!mask.defined()) {
    access.whole = ir_.getTrue();
    return access;
  }
  access.mask = as_vector(value(mask));
  if (mask->op == Op::broadcast) access.whole = value(mask->args[0]);
  if (const std::optional<Stretch> stretch = stretch_of(mask)) {
    const Expr begin = min(max(stretch->begin, 0), type.lanes);
    access.begin = low_half(begin);
    access.end = low_half(min(max(stretch->end, begin), type.lanes));
  }
  return access;
}

Value* ExprTranslator::load(const Expr& expr) {
  const bool masked = expr->args.size() > 1;
  Access access = access_of(expr->args[0], expr->type, masked ? expr->args[1] : Expr());
  access.is_invariant = expr->integer != 0;
  Value* otherwise = masked ? as_vector(as_stored(value(expr->args[2]), expr->type)) : nullptr;
  Value* loaded =
      instructions_.load(masked ? otherwise->getType() : type_of(stored_type(expr->type)), access, otherwise);
  if (auto* plain = llvm::dyn_cast<llvm::LoadInst>(loaded);
      plain != nullptr && expr->integer != 0 && !access.is_gather() && !masked)
    mark_invariant(plain);
  if (masked && expr->type.lanes == 1) loaded = ir_.CreateExtractElement(loaded, uint64_t{0});
  return expr->type.dtype == DType::boolean ? ir_.CreateIsNotNull(loaded) : loaded;
}

void ExprTranslator::store(const Expr& address, const Expr& stored, const Expr& mask) {
  Value* data = as_stored(value(stored), stored->type);
  const Access access = access_of(address, stored->type, mask);
  instructions_.store(mask.defined() ? as_vector(data) : data, access);
}

}  // namespace hone::codegen
