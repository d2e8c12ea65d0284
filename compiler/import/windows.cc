#include "compiler/import/windows.h"

#include "compiler/expr/rewrite.h"
#include "compiler/graph/shapes.h"
#include "compiler/graph/unsuited_sizes.h"
#include "support/error.h"

namespace hone {
namespace {

// One entry for each axis of the data.
struct Pads {
  Shape before;
  Shape after;
};

// Computes SAME padding. An axis's padding goes into `window` if its leading amount is constant, and is
// otherwise returned. The trailing amount may exceed what is needed, as long as no extra window fits.
Pads take_fixed_pads(op::Window& window, const Shape& data, const std::vector<int64_t>& kernel, bool before) {
  Pads rest{Shape(data.size(), 0), Shape(data.size(), 0)};
  for (size_t k = 0; k < kernel.size(); ++k) {
    const Expr& extent = data[k + 2];
    const int64_t stride = window.strides[k];
    const int64_t reach = (kernel[k] - 1) * window.dilations[k];
    const Expr total = settle(max((ceil_div(extent, stride) - 1) * stride + reach + 1 - extent, 0));
    const Expr first = settle((total + (before ? 1 : 0)) / 2);
    window.pads_before[k] = window.pads_after[k] = 0;
    if (first.as_integer()) {
      window.pads_before[k] = first->integer;
      window.pads_after[k] = total.as_integer().value_or(reach) - first->integer;
    } else {
      rest.before[k + 2] = first;
      rest.after[k + 2] = reach - first;
    }
  }
  return rest;
}

}  // namespace

op::Window plain_window(size_t axes) {
  const std::vector<int64_t> ones(axes, 1);
  const std::vector<int64_t> zeros(axes);
  return {ones, ones, zeros, zeros};
}

void pad_to_same(op::Window& window, const Shape& data, const std::vector<int64_t>& kernel, bool before) {
  const Pads rest = take_fixed_pads(window, data, kernel, before);
  for (const Expr& pad : rest.before) {
    if (!pad.is(0))
      throw Unsuited("with automatic padding and a stride, its padding would depend on a dynamic dimension",
                     equal(pad, least_extent(pad)));
  }
}

Value padded_to_same(op::Window& window, const Value& data, const std::vector<int64_t>& kernel,
                     const Expr& fill, bool before) {
  const Pads rest = take_fixed_pads(window, data.shape(), kernel, before);
  return static_extents(rest.before) ? data
                                     : padded(data, rest.before, rest.after, op::PadMode::constant, fill);
}

Value plane_of_ones(const Value& data) {
  Shape plane = data.shape();
  plane[0] = plane[1] = 1;
  return add_node(op::Broadcast{plane}, {data.scalar(1)});
}

}  // namespace hone
