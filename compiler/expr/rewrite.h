// Walking and rewriting expressions. Each function meets a shared subexpression once.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "compiler/expr/expr.h"

namespace hone {

// Calls `visitor` on every distinct node, operands first.
void visit(const Expr& expr, const std::function<void(const Expr&)>& visitor);

// The same node over other operands, simplified again.
Expr with_args(const Expr& expr, std::vector<Expr> args);

// Rebuilds from the leaves up. `rule` sees each node over its rewritten operands, and returns it or a
// replacement.
Expr rewrite(const Expr& expr, const std::function<Expr(const Expr&)>& rule);

// Replaces each of the variables or dimensions `from` with its match in `to`, all at once.
Expr substitute(const Expr& expr, const std::vector<Expr>& from, const std::vector<Expr>& to);

Expr renumber_tensors(const Expr& expr, const std::function<int64_t(int64_t)>& number_of);

bool depends_on(const Expr& expr, const Expr& variable);

// The `s` for which `index` is `s * variable + rest`, with neither `s` nor `rest` depending on the variable.
std::optional<Expr> stride_along(const Expr& index, const Expr& variable);

// `dividend / divisor`, if the divisor is one term that divides each of the dividend's, or is the dividend.
std::optional<Expr> divide_exactly(const Expr& dividend, const Expr& divisor);

// An extent with each dimension at its least.
int64_t least_extent(const Expr& extent);

// An extent with each dimension replaced by its value in `dims`.
int64_t evaluate_extent(const Expr& extent, std::span<const int64_t> dims);

}  // namespace hone
