// Inside this folder: interval arithmetic. A result that may have wrapped around is unbounded.
#pragma once

#include <cstdint>

#include "compiler/expr/expr.h"

namespace hone {

inline constexpr int64_t kBound = int64_t{1} << 61;

// Whether the range is far enough inside int64 that index arithmetic on it cannot have wrapped around.
inline bool is_bounded(Range range) { return range.min >= -kBound && range.max <= kBound; }

// The divisor is positive.
inline int64_t floor_quotient(int64_t a, int64_t divisor) { return a / divisor - (a % divisor < 0 ? 1 : 0); }

Range add_ranges(Range a, Range b);
Range multiply_ranges(Range a, Range b);

// As Op::floor_div, whose divisor is never negative.
Range divide_ranges(Range a, Range b);

}  // namespace hone
