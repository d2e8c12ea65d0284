#include "compiler/import/onnx/shapes_from_data.h"

#include <algorithm>

#include "compiler/graph/shapes.h"
#include "compiler/import/found_extents.h"
#include "compiler/import/reshapes.h"

namespace hone::onnx_import {
namespace {

// Counts a negative position from the end. Huge positions are clamped first, so that nothing overflows.
Expr position_along(const Expr& given, const Expr& extent) {
  const Expr position = min(max(given, -2 * kMaxElements), 2 * kMaxElements);
  return select(position < 0, position + extent, position);
}

}  // namespace

// Data-dependent entries of the shape may also be 0 or -1, so they are resolved at run time. If only one
// extent is unknown, the element count determines it, and the run only has to check it.
Value reshape_by_data(const Call& c, Shape shape) {
  const Value& x = c[0];
  const Expr count = element_count(x.shape());
  const Expr rank = shape.size();
  Shape own = x.shape();
  own.resize(shape.size(), 0);
  Value numbers = cast(reshape(c[1], {rank}), DType::int64);
  if (!c.flag("allowzero"))
    numbers =
        call("where", {call("equal", {numbers, numbers.scalar(0)}), c.add_extents(own, {rank}), numbers});
  const Value resolved =
      map("extent", {numbers, reduce(numbers, Reduction::product, {0}), c.add_extents({count}, {})},
          [](const std::vector<Expr>& n) { return select(equal(n[0], -1), n[2] / max(-n[1], 1), n[0]); });
  const auto is_open = [](const Expr& extent) { return !extent.defined() || extent.is(-1); };
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!is_open(shape[axis]) && shape[axis].is(0) && !c.flag("allowzero")) shape[axis] = own[axis];
  }
  if (std::ranges::count_if(shape, is_open) == 1) {
    *std::ranges::find_if(shape, is_open) = -1;
    shape = completed(shape, x.type());
    check_at_run_time(reduce(call("equal", {resolved, c.add_extents(shape, {rank})}), Reduction::min, {0}),
                      Requirement::suitable_shape);
    return reshape_checked(x, shape);
  }
  std::optional<int64_t> most = c.writer().facts().max_extent;
  if (most && count->range.min > 0) most = std::min(*most, count->range.max);
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (!shape[axis].defined()) shape[axis] = extent_in(resolved, axis, most);
  }
  return reshape_checked(x, completed(shape, x.type()));
}

std::pair<Expr, Expr> clamp_slice(const Expr& given_start, const Expr& given_end, int64_t step,
                                  const Expr& extent) {
  const Expr last = step > 0 ? extent : extent - 1;
  const Expr start = settle(min(max(position_along(given_start, extent), 0), last));
  const Expr end = settle(min(max(position_along(given_end, extent), step > 0 ? 0 : -1), last));
  return {start, max(ceil_div(step > 0 ? end - start : start - end, std::abs(step)), 0)};
}

Value slice_by_data(const Call& c, const Value& x, int64_t k, int64_t axis, int64_t step) {
  const auto number = [&](size_t input) {
    return cast(reshape(slice(reshape(c[input], {element_count(c[input].shape())}), 0, k, 1), {}),
                DType::int64);
  };
  const std::vector<Value> numbers{number(1), number(2), c.add_extents({x.extent(axis)}, {})};
  const Value start =
      map("slice_start", numbers, [&](const auto& n) { return clamp_slice(n[0], n[1], step, n[2]).first; });
  const Value count =
      map("slice_count", numbers, [&](const auto& n) { return clamp_slice(n[0], n[1], step, n[2]).second; });
  Shape shape = x.shape();
  shape[axis] = extent_in(count, 0, range_over_sizes(ceil_div(shape[axis], std::abs(step))).max);
  return compute("slice", c.writer(), {x, start}, [&](Definition& d) {
    d.add(map_stage(shape, [&](Indices i) {
      i[axis] = d.at(1, {}) + i[axis] * step;
      return read_or(d, 0, i, integer(0, {x.dtype()}));
    }));
  });
}

Shape expanded_extents(const Call& c) {
  Shape shape = known_extents_in(c[1]);
  for (int64_t k = 0; k < std::ssize(shape); ++k) {
    if (shape[k].defined()) continue;
    const int64_t axis = k + c[0].rank() - std::ssize(shape);
    if (axis < 0 || c[0].extent(axis).is(1)) {
      shape[k] = extent_in(c[1], k);
      continue;
    }
    shape[k] = c[0].extent(axis);
    const Value given = slice(cast(c[1], DType::int64), 0, k, 1);
    const auto is = [&](const Expr& extent) { return call("equal", {given, c.add_extents({extent}, {})}); };
    check_at_run_time(call("or", {is(1), is(shape[k])}), Requirement::suitable_shape);
  }
  return shape;
}

Value pad_by_data(const Call& c) {
  const Value& x = c[0];
  const Integers axes = c.has(3) ? c.integers(3) : axes_from(0, x.rank());
  const int64_t count = std::ssize(normalize_axes(axes, x.rank()));
  const Value pads = cast(reshape(c[1], {2 * count}), DType::int64);
  const Shape known = known_extents_in(pads);
  Shape shape = x.shape();
  for (int64_t k = 0; k < count; ++k) {
    Expr& extent = shape[normalize_axis(axes[k], x.rank())];
    extent =
        known[k].defined() && known[count + k].defined()
            ? extent + known[k] + known[count + k]
            : extent_in(slice(pads, 0, k, 1) + slice(pads, 0, count + k, 1) + c.add_extents({extent}, {}));
  }
  return compute("pad", c.writer(), {x, pads, c.has(2) ? reshape(c[2], {}) : x.scalar(0)},
                 [&](Definition& d) {
                   d.add(map_stage(shape, [&](Indices i) {
                     for (int64_t k = 0; k < count; ++k) {
                       Expr& index = i[normalize_axis(axes[k], x.rank())];
                       index = index - (known[k].defined() ? known[k] : d.at(1, {k}));
                     }
                     return read_or(d, 0, i, d.at(2, {}));
                   }));
                 });
}

}  // namespace hone::onnx_import
