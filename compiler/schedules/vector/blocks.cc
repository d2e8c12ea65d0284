#include "compiler/schedules/vector/blocks.h"

#include <algorithm>

namespace hone {

int64_t block_size(int64_t most, bool is_fixed, int64_t wanted, int64_t multiple) {
  if (wanted == 0 || wanted >= most) return std::max<int64_t>(most, 1);
  const int64_t count = (most + wanted - 1) / wanted;
  return is_fixed ? std::min(most, (most + count * multiple - 1) / (count * multiple) * multiple) : wanted;
}

Blocks::Blocks(const Expr& extent, int64_t wanted, int64_t multiple)
    : size(block_size(extent->range.max, extent.as_integer().has_value(), wanted, multiple)) {
  if (size < extent->range.max) count = ceil_div(extent, size);
}

int64_t in_odd_lines(const Expr& count, DType dtype, const Target& target) {
  const int64_t line = target.cache_line_bytes / size_of(dtype);
  return (ceil_div(count, line)->range.max | 1) * line;
}

}  // namespace hone
