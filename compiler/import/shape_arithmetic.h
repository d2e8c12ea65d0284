// Inside this folder: the arithmetic that a model does on its shapes, in whatever types, as index arithmetic.
#pragma once

#include "compiler/expr/expr.h"
#include "support/error.h"

namespace hone {

// The same value at every size. Where the dimensions' ranges show that nothing wraps around or rounds, an
// int64 becomes index arithmetic, a bool becomes comparisons of that, and another integer becomes a cast of
// it. So int64(int32(n) * 2) is 2 * n.
Expr in_index_arithmetic(const Expr& value);

// Bad input that says in words why this result of `in_index_arithmetic` is no extent.
Error too_intricate(const Expr& lowered);

}  // namespace hone
