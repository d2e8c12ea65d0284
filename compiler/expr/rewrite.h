// Walks and rewrites expressions. Each function visits a shared subexpression only once.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "compiler/expr/expr.h"

namespace hone {

// Calls `visitor` on every distinct node, operands first.
void visit(const Expr& expr, const std::function<void(const Expr&)>& visitor);

// Rebuilds the node with other operands, and simplifies it again.
Expr with_args(const Expr& expr, std::vector<Expr> args);

// Rebuilds from the leaves up. `rule` gets each node with its operands already rewritten, and returns that
// node or a replacement. It does not get a node that has simplified to another operation, which may be part
// of an earlier replacement: with i replaced by i + 4, i - 4 becomes i, and must stay so.
Expr rewrite(const Expr& expr, const std::function<Expr(const Expr&)>& rule);

// Like `rewrite`, for a rule that keeps each node's value, and so gets those nodes too.
Expr rewrite_fully(const Expr& expr, const std::function<Expr(const Expr&)>& rule);

// Replaces each of the variables or dimensions `from` with its match in `to`, all at once.
Expr substitute(const Expr& expr, const std::vector<Expr>& from, const std::vector<Expr>& to);

Expr renumber_tensors(const Expr& expr, const std::function<int64_t(int64_t)>& number_of);

bool depends_on(const Expr& expr, const Expr& variable);

// The `s` for which `index` is `s * variable + rest`, with neither `s` nor `rest` depending on the variable.
std::optional<Expr> stride_along(const Expr& index, const Expr& variable);

// `dividend / divisor` as a polynomial, if polynomial long division leaves no remainder.
std::optional<Expr> divide_exactly(const Expr& dividend, const Expr& divisor);

// An extent's minimum over all sizes, or a lower bound on it.
int64_t least_extent(const Expr& extent);

// An extent with each dimension replaced by its value in `dims`.
int64_t evaluate_extent(const Expr& extent, std::span<const int64_t> dims);

}  // namespace hone
