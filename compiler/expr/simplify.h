// The simplification rules that `make_expr` applies. Each preserves the value bit for bit.
#pragma once

#include "compiler/expr/expr.h"

namespace hone {

// Wraps `value` to the width of `dtype`.
int64_t wrap_to(DType dtype, int64_t value);

}  // namespace hone
