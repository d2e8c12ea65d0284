#include "compiler/schedules/vector/blocks.h"

#include <algorithm>

namespace hone {

Blocks::Blocks(const Expr& extent, int64_t wanted, int64_t multiple)
    : size(std::max<int64_t>(extent->range.max, 1)) {
  if (wanted == 0 || wanted >= size) return;
  size = extent.as_integer()
             ? (ceil_div(ceil_div(extent, ceil_div(extent, wanted)), multiple) * multiple)->integer
             : wanted;
  count = ceil_div(extent, size);
}

int64_t in_odd_lines(const Expr& count, DType dtype, const Target& target) {
  const int64_t line = target.cache_line_bytes / size_of(dtype);
  return (ceil_div(count, line)->range.max | 1) * line;
}

}  // namespace hone
