// Inside this folder: converts a model's shape computations, in any element type, to index arithmetic (the
// canonical int64 expressions of expr.h).
#pragma once

#include "compiler/expr/expr.h"
#include "support/error.h"

namespace hone {

// Returns an expression with the same value at every size. Where the dimensions' ranges show that nothing
// wraps around or rounds, an int64 becomes index arithmetic, a bool becomes a comparison of indices, and any
// other integer becomes a cast of an index. So int64(int32(n) * 2) is 2 * n.
Expr in_index_arithmetic(const Expr& value);

// A bad-input error that explains why this result of `in_index_arithmetic` cannot be an extent.
Error too_intricate(const Expr& lowered);

}  // namespace hone
