#include "compiler/expr/simplify.h"

#include <algorithm>

#include "compiler/expr/node.h"
#include "compiler/expr/polynomial.h"
#include "compiler/expr/ranges.h"

namespace hone {
namespace {

using Simpler = std::optional<Expr>;

Expr sum_of(const Expr& a, int64_t a_times, const Expr& b, int64_t b_times) {
  Polynomial result;
  result.add(a, a_times);
  result.add(b, b_times);
  return result.expr();
}

// The range of a - b, or just its sign where either side is unbounded.
Range difference_of(const Expr& a, const Expr& b) {
  if (a->range.max < b->range.min) return {.max = -1};
  if (a->range.min > b->range.max) return {.min = 1};
  Range range = range_of_difference(a, b);
  if (a->range.max == b->range.min) range.max = std::min<int64_t>(range.max, 0);
  if (a->range.min == b->range.max) range.min = std::max<int64_t>(range.min, 0);
  return range;
}

Simpler simplify_index(const ExprNode& node) {
  const std::vector<Expr>& args = node.args;
  switch (node.op) {
    case Op::add: return sum_of(args[0], 1, args[1], 1);
    case Op::sub: return sum_of(args[0], 1, args[1], -1);
    case Op::neg: return sum_of(args[0], -1, 0, 0);
    case Op::mul: return multiply_indices(args[0], args[1]);
    case Op::floor_div: return divide_indices(args[0], args[1]);
    case Op::div:
      if (args[0]->range.min >= 0 && args[1]->range.min >= 0) return divide_indices(args[0], args[1]);
      return {};
    case Op::sum: {
      Polynomial result(node.integer);
      for (size_t i = 0; i < args.size(); ++i) result.add(args[i], node.numbers[i]);
      return result.expr();
    }
    case Op::product: {
      Expr result = 1;
      for (const Expr& factor : args) result = multiply_indices(result, factor);
      return result;
    }
    case Op::abs: return args[0]->range.min >= 0 ? Simpler(args[0]) : Simpler();
    case Op::min:
    case Op::max: {
      const Range difference = difference_of(args[0], args[1]);
      if (difference.max <= 0) return args[node.op == Op::min ? 0 : 1];
      if (difference.min >= 0) return args[node.op == Op::min ? 1 : 0];
      return {};
    }
    default: return {};
  }
}

Simpler simplify_comparison(const ExprNode& node) {
  const Expr& a = node.args[0];
  const Expr& b = node.args[1];
  if (node.op == Op::equal && a->op == Op::constant && b->op == Op::constant && is_float(a->type.dtype) &&
      a == b)
    return boolean(a->real == b->real, node.type.lanes);
  if (!is_index(a->type)) return {};
  const Range difference = difference_of(a, b);
  if (node.op == Op::equal) {
    if (difference.min > 0 || difference.max < 0) return boolean(false);
    return difference == Range{0, 0} ? Simpler(boolean(true)) : Simpler();
  }
  const int64_t limit = node.op == Op::less ? -1 : 0;
  if (difference.max <= limit) return boolean(true);
  if (difference.min > limit) return boolean(false);
  return {};
}

Simpler simplify_logic(const ExprNode& node) {
  const int64_t decisive = node.op == Op::bit_and ? 0 : 1;
  for (size_t side = 0; side < 2; ++side) {
    if (node.args[side].is(decisive)) return node.args[side];
    if (node.args[side].is(1 - decisive)) return node.args[1 - side];
  }
  return node.args[0] == node.args[1] ? Simpler(node.args[0]) : Simpler();
}

Simpler fold_integers(const ExprNode& node) {
  if (node.args.size() != 2) return {};
  const std::optional<int64_t> left = node.args[0].as_integer();
  const std::optional<int64_t> right = node.args[1].as_integer();
  if (!left || !right) return {};
  const auto a = static_cast<uint64_t>(*left);
  const auto b = static_cast<uint64_t>(*right);
  switch (node.op) {
    case Op::add: return integer(static_cast<int64_t>(a + b), node.type);
    case Op::sub: return integer(static_cast<int64_t>(a - b), node.type);
    case Op::mul: return integer(static_cast<int64_t>(a * b), node.type);
    case Op::bit_xor: return integer(static_cast<int64_t>(a ^ b), node.type);
    case Op::div:
      if (!is_signed_integer(node.type.dtype) || *right == -1) return {};
      return integer(*right == 0 ? 0 : *left / *right, node.type);
    default: return {};
  }
}

bool is_one(const Expr& expr) { return expr->op == Op::constant && (expr.is(1) || expr->real == 1); }

// x + 0 is simplified only for integers: with floats, it turns -0 into 0.
Simpler drop_identities(const ExprNode& node) {
  const Expr& a = node.args[0];
  const Expr& b = node.args[1];
  if (node.op == Op::mul) return is_one(a) ? b : is_one(b) ? a : Simpler();
  if (node.op == Op::add && a.is(0)) return b;
  return b.is(0) ? a : Simpler();
}

Simpler simplify_cast(const ExprNode& node) {
  const Expr& value = node.args[0];
  if (value->type == node.type) return value;
  const DType to = node.type.dtype;
  if (node.op == Op::cast && value->op == Op::clip_to_byte && to == DType::int32)
    return min(max(value->args[0], 0), 255);
  if (node.op != Op::cast || value->op != Op::constant || to == DType::float16 || to == DType::bfloat16)
    return {};
  if (const std::optional<int64_t> whole = value.as_integer(); whole && value->type.dtype != DType::uint64) {
    return integer(*whole, node.type);
  }
  const bool exact = value->type.dtype == DType::float32 || value->type.dtype == DType::float64;
  return exact && is_float(to) ? real(value->real, node.type) : Simpler();
}

Simpler simplify(const ExprNode& node) {
  const std::vector<Expr>& args = node.args;
  if (is_index(node.type)) {
    if (Simpler simpler = simplify_index(node)) return simpler;
  }
  if (Simpler folded = fold_integers(node)) return folded;
  switch (node.op) {
    case Op::add:
    case Op::sub:
    case Op::mul: return drop_identities(node);
    case Op::less:
    case Op::less_equal:
    case Op::equal: return simplify_comparison(node);
    case Op::bit_and:
    case Op::bit_or: return node.type.dtype == DType::boolean ? simplify_logic(node) : Simpler();
    case Op::select:
      if (args[0]->op == Op::constant) return args[args[0].is(1) ? 1 : 2];
      return args[1] == args[2] ? args[1] : Simpler();
    case Op::cast:
    case Op::bitcast: return simplify_cast(node);
    case Op::element: return args[0].is(0) ? args[1] : Simpler();
    case Op::require: return args[0].is(1) ? args[1] : Simpler();
    case Op::offset: return args[1].is(0) && args[1]->type.lanes == 1 ? args[0] : Simpler();
    case Op::load:
      if (args.size() == 1 || args[1]->op != Op::constant) return {};
      return args[1].is(0) ? args[2] : load(node.type, args[0], node.integer != 0);
    case Op::broadcast:
      if (args[0]->op != Op::constant) return {};
      return seal({.type = node.type, .integer = args[0]->integer, .real = args[0]->real});
    default: return {};
  }
}

Range derive_range(const ExprNode& node) {
  const auto of = [&](size_t i) { return node.args[i]->range; };
  switch (node.op) {
    case Op::constant: return {node.integer, node.integer};
    case Op::variable:
    case Op::dimension: return node.range;
    case Op::min: return {std::min(of(0).min, of(1).min), std::min(of(0).max, of(1).max)};
    case Op::max: return {std::max(of(0).min, of(1).min), std::max(of(0).max, of(1).max)};
    case Op::select: return {std::min(of(1).min, of(2).min), std::max(of(1).max, of(2).max)};
    case Op::require: return of(1);
    case Op::abs: return is_bounded(of(0)) ? Range{0, std::max(-of(0).min, of(0).max)} : Range{};
    default: return {};
  }
}

}  // namespace

int64_t wrap_to(DType dtype, int64_t value) {
  if (dtype == DType::boolean) return value != 0 ? 1 : 0;
  const int64_t unused = 64 - 8 * size_of(dtype);
  const uint64_t high = static_cast<uint64_t>(value) << unused;
  return is_signed_integer(dtype) ? static_cast<int64_t>(high) >> unused
                                  : static_cast<int64_t>(high >> unused);
}

Expr make_expr(ExprNode node) {
  if (const Simpler simpler = simplify(node)) return *simpler;
  node.range = is_index(node.type) ? derive_range(node) : Range{};
  return seal(std::move(node));
}

}  // namespace hone
