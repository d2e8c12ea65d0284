// Inside this folder: extents that a model works out in floats, as exporters do for a resize or a ceiling.
#pragma once

#include <optional>

#include "compiler/expr/expr.h"

namespace hone {

// What a cast to int64 makes of this float at every size, as index arithmetic, if that can be found.
std::optional<Expr> whole_part_of(const Expr& value);

}  // namespace hone
