// Inside this folder: extents that a model works out in floats, as older exporters do for a resize.
#pragma once

#include "compiler/expr/expr.h"

namespace hone {

// The same value in index arithmetic, as far as its floats are exact.
Expr without_floats(const Expr& extent);

}  // namespace hone
