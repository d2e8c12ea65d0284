#include "compiler/tasks/layout.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "compiler/expr/extents.h"
#include "compiler/expr/rewrite.h"

namespace hone {

AxisOrder row_major_order(size_t rank) {
  AxisOrder order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

AxisOrder channels_last_order(size_t rank) {
  AxisOrder order = row_major_order(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Layout dense_layout(const Shape& shape, const AxisOrder& order) {
  Layout layout{std::vector<Expr>(shape.size(), 0)};
  Expr stride = 1;
  for (size_t place = order.size(); place-- > 0;) {
    const Expr& extent = shape[order[place]];
    if (!extent.is(1)) layout.strides[order[place]] = stride;
    stride = stride * extent;
  }
  return layout;
}

Layout dense_layout(const Shape& shape) { return dense_layout(shape, row_major_order(shape.size())); }

Layout blocked_layout(const Shape& shape, int64_t block) {
  Shape one_block = shape;
  one_block[1] = block;
  Layout layout = dense_layout(one_block, channels_last_order(shape.size()));
  layout.block = block;
  layout.block_stride = element_count({one_block.begin() + 1, one_block.end()});
  layout.strides[0] = layout.strides[0] * (shape[1] / block);
  return layout;
}

AxisOrder memory_order(const Layout& layout) {
  AxisOrder order = row_major_order(layout.strides.size());
  std::ranges::sort(order, {}, [&](int64_t axis) {
    const Range stride = layout.strides[axis]->range;
    return std::tuple(!layout.strides[axis].is(0), -std::max(std::abs(stride.min), std::abs(stride.max)),
                      axis);
  });
  return order;
}

Expr position_of(const Layout& layout, const Indices& indices) {
  Expr position = layout.start;
  for (size_t axis = 0; axis < indices.size(); ++axis)
    position = position + indices[axis] * layout.strides[axis];
  return layout.block == 0 ? position
                           : position + indices[1] / layout.block * (layout.block_stride - layout.block);
}

Expr span_of(const Layout& layout, const Shape& shape) {
  if (element_count(shape).is(0)) return 0;
  if (layout.block > 0) return element_count(shape);
  Expr last = layout.start;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (range_over_sizes(layout.strides[axis]).max > 0)
      last = last + (shape[axis] - 1) * layout.strides[axis];
  }
  // `last` is meaningless at dynamic sizes where the tensor is empty.
  Expr is_empty = boolean(false);
  for (const Expr& extent : shape) is_empty = is_empty || settle(extent < 1);
  return select(is_empty, 0, last + 1);
}

// Neighbouring axes that can be walked with a single stride form a run. Each new axis must lie within one
// run.
std::optional<Layout> reshape_layout(const Layout& layout, const Shape& from, const Shape& to) {
  if (element_count(from).is(0)) return dense_layout(to);
  if (std::ranges::equal(from, to, same_extent)) {
    Layout result = layout;
    for (size_t axis = 0; axis < to.size(); ++axis) {
      if (to[axis].is(1)) result.strides[axis] = 0;
    }
    return result;
  }
  struct Run {
    Expr extent;
    Expr stride;
  };
  std::vector<Run> runs;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis].is(1)) continue;
    const Expr& stride = layout.strides[axis];
    if (!runs.empty() && runs.back().stride == stride * from[axis]) {
      runs.back() = {runs.back().extent * from[axis], stride};
    } else {
      runs.push_back({from[axis], stride});
    }
  }
  if (runs.size() == 1) {
    Layout result = dense_layout(to);
    for (Expr& stride : result.strides) stride = stride * runs[0].stride;
    result.start = layout.start;
    return result;
  }
  Layout result{std::vector<Expr>(to.size(), 0), layout.start};
  for (size_t axis = to.size(); axis-- > 0;) {
    if (to[axis].is(1)) continue;
    const std::optional<Expr> rest =
        runs.empty() ? std::nullopt : divide_exactly(runs.back().extent, to[axis]);
    if (!rest) return std::nullopt;
    result.strides[axis] = runs.back().stride;
    runs.back() = {*rest, runs.back().stride * to[axis]};
    if (rest->is(1)) runs.pop_back();
  }
  return result;
}

}  // namespace hone
