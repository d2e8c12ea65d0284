// The rules that `make_expr` applies. Each keeps the value bit for bit.
#pragma once

#include "compiler/expr/expr.h"

namespace hone {

// `value` as the type holds it: wrapped to its width.
int64_t wrap_to(DType dtype, int64_t value);

}  // namespace hone
