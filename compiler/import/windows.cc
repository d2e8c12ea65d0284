#include "compiler/import/windows.h"

#include "compiler/expr/rewrite.h"
#include "compiler/graph/shapes.h"
#include "compiler/graph/unsuited_sizes.h"
#include "support/error.h"

namespace hone {
namespace {

// For each axis of the data.
struct Pads {
  Shape before;
  Shape after;
};

// Gives the window what it can hold of the padding, and returns the rest. After the data, more than is needed
// does no harm, as long as it has no room for another window.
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
      throw unsuited("with automatic padding and a stride, its padding would depend on a dynamic dimension",
                     equal(pad, least_extent(pad)));
  }
}

Value padded_to_same(op::Window& window, const Value& data, const std::vector<int64_t>& kernel,
                     const Expr& fill, bool before) {
  const Pads rest = take_fixed_pads(window, data.shape(), kernel, before);
  return static_extents(rest.before) ? data
                                     : padded(data, rest.before, rest.after, op::PadMode::constant, fill);
}

// The outputs at each phase of the stride are a plain convolution with every stride-th tap. So one
// convolution computes all the phases as channels, with no product by an inserted zero, and a copy
// interleaves them.
Value transposed_conv(const Value& data, const Value& kernels, const op::Conv& of, const Shape& extents,
                      const Shape& starts, const std::function<Value(const Value&)>& prepare) {
  const op::Window& window = of.window;
  const int64_t groups = of.groups;
  const size_t axes = extents.size();
  const Expr inputs = kernels.extent(0) / groups;
  const Expr outputs = kernels.extent(1);
  Shape channels = shape_of(window.strides);
  channels.insert(channels.begin(), groups);
  channels.push_back(outputs);
  check_size(channels);

  op::Conv conv{plain_window(axes), groups};
  Shape phased{element_count(channels), inputs};
  for (size_t k = 0; k < axes; ++k) {
    conv.window.pads_before[k] = conv.window.pads_after[k] =
        (kernels.shape()[k + 2]->integer - 1) * window.dilations[k] / window.strides[k];
    phased.emplace_back(conv.window.pads_before[k] + 1);
  }
  const Value weights = compute("phases", data.writer(), {kernels}, [&](Definition& d) {
    d.add(map_stage(phased, [&](const Indices& i) {
      const Indices channel = unflatten(i[0], channels);
      Indices source{channel[0] * inputs + i[1], channel.back()};
      for (size_t k = 0; k < axes; ++k) {
        const Expr reach = (phased[k + 2] - 1 - i[k + 2]) * window.strides[k] + channel[k + 1];
        source.push_back(select(reach % window.dilations[k] < 1, reach / window.dilations[k], -1));
      }
      return read_or(d, 0, source, integer(0, {d.inputs[0].dtype}));
    }));
  });

  Shape shape{data.extent(0), outputs * groups};
  shape.insert(shape.end(), extents.begin(), extents.end());
  return compute("interleave", data.writer(), {add_node(conv, {data, prepare ? prepare(weights) : weights})},
                 [&](Definition& d) {
                   d.add(map_stage(shape, [&](Indices i) {
                     Indices channel{i[1] / outputs};
                     for (size_t k = 0; k < axes; ++k) {
                       channel.push_back((i[k + 2] + starts[k]) % window.strides[k]);
                       i[k + 2] = (i[k + 2] + starts[k]) / window.strides[k];
                     }
                     channel.push_back(i[1] % outputs);
                     i[1] = flatten(channel, channels);
                     return read_or(d, 0, i, integer(0, {d.inputs[0].dtype}));
                   }));
                 });
}

}  // namespace hone
