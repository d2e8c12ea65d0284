#include "compiler/schedules/choices.h"

#include <algorithm>
#include <cstdlib>

namespace hone {

std::vector<int64_t> at_most(std::vector<int64_t> values, int64_t most) {
  for (int64_t& value : values) value = std::clamp<int64_t>(most, 1, value);
  return values;
}

int64_t nearest(const std::vector<int64_t>& values, int64_t wanted) {
  return std::ranges::min(values, {}, [&](int64_t value) { return std::abs(value - wanted); });
}

std::vector<int64_t> blocks_of(std::vector<int64_t> sizes, const Expr& extent) {
  std::erase_if(sizes, [&](int64_t size) { return size >= extent->range.max; });
  sizes.push_back(0);
  return sizes;
}

int64_t block_within(const std::vector<int64_t>& blocks, int64_t limit, const Expr& extent) {
  if (extent->range.max <= limit) return 0;
  return std::ranges::max(blocks, {}, [&](int64_t block) { return block > 0 && block <= limit ? block : 0; });
}

std::vector<int64_t> widths_of(int64_t lanes, int count) {
  std::vector<int64_t> widths;
  while (count > 0) widths.push_back(std::max<int64_t>(lanes >> --count, 1));
  return widths;
}

int64_t vectors_in(const Expr& extent, int64_t lanes) { return ceil_div(extent, lanes)->range.max; }

void add_vector_walk(Space& space, const Expr& extent, const Counts& widths, const Counts& unrolls) {
  space.add(kVectorWidth, widths);
  space.add(kUnroll, given(kVectorWidth), [&](int64_t lanes) {
    return Counts{at_most(unrolls.values, vectors_in(extent, lanes)), unrolls.likeliest};
  });
}

}  // namespace hone
