// Inside this folder: extents that a model computes in floats, as exporters do for a resize or a ceiling.
#pragma once

#include <optional>

#include "compiler/expr/expr.h"

namespace hone {

// Index arithmetic that equals int64(value) at every size, for a float `value`. Nothing if none is found.
std::optional<Expr> whole_part_of(const Expr& value);

}  // namespace hone
