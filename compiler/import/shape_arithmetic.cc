#include "compiler/import/shape_arithmetic.h"

#include <algorithm>

#include "compiler/eval/interpreter.h"
#include "compiler/expr/extents.h"
#include "compiler/expr/rewrite.h"
#include "compiler/graph/functions.h"
#include "compiler/graph/quantized.h"
#include "compiler/import/float_extents.h"

namespace hone {
namespace {

bool fits(const Expr& index, DType dtype) {
  const Range held = dtype == DType::int64    ? Range{}
                     : dtype == DType::uint64 ? Range{.min = 0}
                                              : range_of(dtype);
  return holds_always(index >= held.min && index <= held.max);
}

// The int64 of the same value as an integer or a bool.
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

// The operands have been lowered already.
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

}  // namespace

Expr in_index_arithmetic(const Expr& value) { return settle(rewrite(value, lower)); }

}  // namespace hone
