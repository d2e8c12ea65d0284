#include "compiler/import/shape_arithmetic.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/eval/interpreter.h"
#include "compiler/expr/extents.h"
#include "compiler/expr/rewrite.h"
#include "compiler/graph/functions.h"
#include "compiler/graph/quantized.h"
#include "compiler/import/float_extents.h"
#include "support/text.h"

namespace hone {
namespace {

bool fits(const Expr& index, DType dtype) {
  const Range held = dtype == DType::int64    ? Range{}
                     : dtype == DType::uint64 ? Range{.min = 0}
                                              : range_of(dtype);
  return holds_always(index >= held.min && index <= held.max);
}

// An int64 expression with the same value as this integer or bool, if one is known.
std::optional<Expr> index_in(const Expr& value) {
  const DType dtype = value->type.dtype;
  if (dtype == DType::int64) return value;
  if (dtype == DType::boolean) return select(value, 1, 0);
  if (is_float(dtype) || (value->op != Op::constant && value->op != Op::cast)) return {};
  const Expr index = value->op == Op::cast ? value->args[0] : Expr(value->integer);
  return index->type == Type{} && fits(index, dtype) ? std::optional(index) : std::nullopt;
}

Expr as_type(DType dtype, const Expr& index) {
  return dtype == DType::boolean ? !equal(index, 0) : cast(dtype, index);
}

Expr magnitude(const Expr& index) { return settle(max(index, -index)); }

Expr divide_toward_zero(const Expr& a, const Expr& b) {
  const Expr size = magnitude(a) / magnitude(b);
  return select(apply(Op::bit_xor, {a < 0, b < 0}), -size, size);
}

Expr lower_cast(const Expr& node) {
  const Expr& from = node->args[0];
  const DType to = node->type.dtype;
  if (!is_float(from->type.dtype)) {
    const std::optional<Expr> index = index_in(from);
    return index ? as_type(to, *index) : node;
  }
  if (is_float(to) || to == DType::boolean) return node;
  const std::optional<Expr> whole = whole_part_of(from);
  return whole && fits(*whole, to) ? cast(to, *whole) : node;
}

Expr evaluate_constant(const Expr& node) {
  Definition definition;
  definition.add(map_stage({}, [&](const Indices&) { return node; }));
  return constant_at(evaluate(definition, {}), 0);
}

// Rewrites one node as index arithmetic if it can. Its operands have been lowered already.
Expr lower(const Expr& node) {
  if (node->args.empty()) return node;
  if (std::ranges::all_of(node->args, [](const Expr& arg) { return arg->op == Op::constant; }))
    return evaluate_constant(node);
  if (node->op == Op::cast) return lower_cast(node);
  if (node->op == Op::require) return holds_always(node->args[0]) ? node->args[1] : node;
  if (node->type.dtype == DType::boolean && is_float(node->args[0]->type.dtype)) {
    const std::optional<Expr> truth = whole_part_of(select(node, real(1), real(0)));
    return truth ? as_type(DType::boolean, *truth) : node;
  }
  std::vector<Expr> x;
  for (const Expr& arg : node->args) {
    const std::optional<Expr> index = index_in(arg);
    if (!index) return node;
    x.push_back(*index);
  }
  const DType dtype = node->type.dtype;
  switch (node->op) {
    case Op::less:
    case Op::less_equal:
    case Op::equal: return apply(node->op, x);
    case Op::add:
    case Op::sub:
    case Op::mul:
    case Op::neg:
    case Op::min:
    case Op::max: return as_type(dtype, apply(node->op, x));
    case Op::abs: return as_type(dtype, magnitude(x[0]));
    case Op::div: return as_type(dtype, divide_toward_zero(x[0], x[1]));
    case Op::select: return as_type(dtype, select(node->args[0], x[1], x[2]));
    default: return node;
  }
}

// Why index arithmetic cannot express this node, or "" if the node itself is no obstacle.
std::string obstacle_in(const Expr& node) {
  const DType dtype = node->type.dtype;
  switch (node->op) {
    case Op::sqrt: return "it takes a square root";
    case Op::log: return "it takes a logarithm";
    case Op::pow:
    case Op::exp: return "it takes a power";
    case Op::erf:
    case Op::tanh:
    case Op::logistic:
    case Op::normal_cdf:
    case Op::sin:
    case Op::cos: return "it takes a transcendental function";
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor:
    case Op::shift_left:
    case Op::shift_right:
    case Op::bitcast: return dtype == DType::boolean ? "" : "it works on the bits of a number";
    case Op::div:
      return is_float(dtype) &&
                     whole_part_of(select(equal(node->args[1], 0), real(1), real(0))).value_or(Expr(0)) !=
                         Expr(0)
                 ? "it divides by zero at some size"
                 : "";
    case Op::cast:
      if (is_float(dtype) || node->args[0]->type != Type{} || index_in(node)) return "";
      return fmt::format("it does not fit in {} at some size", name_of(dtype));
    default: return "";
  }
}

std::string obstacle_to(const Expr& lowered) {
  std::string first;
  bool has_floats = false;
  visit(lowered, [&](const Expr& node) {
    if (first.empty()) first = obstacle_in(node);
    has_floats = has_floats || is_float(node->type.dtype);
  });
  if (!first.empty()) return first;
  return has_floats ? "it is worked out in floats that round or overflow" : "it may overflow";
}

}  // namespace

Expr in_index_arithmetic(const Expr& value) { return settle(rewrite_fully(value, lower)); }

Error too_intricate(const Expr& lowered) {
  std::vector<std::string> names;
  for (const Expr& dim : dimensions_in(lowered)) names.push_back(dim->name);
  std::ranges::sort(names);
  return bad_input(fmt::format(
      "a shape that follows {0} is too intricate for a dynamic extent: {1}.\n  Give {0} one size with --dim.",
      list_in_words(names), obstacle_to(lowered)));
}

}  // namespace hone
