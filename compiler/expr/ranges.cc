#include "compiler/expr/ranges.h"

#include <algorithm>

namespace hone {
namespace {

Range range_between(__int128 low, __int128 high) {
  if (low < -kBound || high > kBound) return {};
  return {static_cast<int64_t>(low), static_cast<int64_t>(high)};
}

}  // namespace

Range add_ranges(Range a, Range b) {
  if (!is_bounded(a) || !is_bounded(b)) return {};
  return range_between(a.min + b.min, a.max + b.max);
}

Range multiply_ranges(Range a, Range b) {
  const auto [low, high] = std::minmax(
      {__int128{a.min} * b.min, __int128{a.min} * b.max, __int128{a.max} * b.min, __int128{a.max} * b.max});
  return range_between(low, high);
}

Range divide_ranges(Range a, Range b) {
  if (!is_bounded(a)) return {};
  if (b.max <= 0) return {0, 0};
  const int64_t least = std::max<int64_t>(b.min, 1);
  const Range range{std::min(floor_quotient(a.min, least), floor_quotient(a.min, b.max)),
                    std::max(floor_quotient(a.max, least), floor_quotient(a.max, b.max))};
  return b.min > 0 ? range : Range{std::min<int64_t>(range.min, 0), std::max<int64_t>(range.max, 0)};
}

}  // namespace hone
