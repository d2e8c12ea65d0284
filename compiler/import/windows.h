// Inside this folder: what the importers share of sliding windows.
#pragma once

#include "compiler/import/value.h"

namespace hone {

// No strides, dilations or pads.
op::Window plain_window(size_t axes);

// Sets the padding that gives ceil(extent / stride) outputs over the data's spatial axes. An odd one goes
// after the data, or with `before` before it.
void pad_to_same(op::Window& window, const Shape& data, const std::vector<int64_t>& kernel,
                 bool before = false);

// The same, also where the padding before the data depends on a dynamic dimension, which no window can say.
// The data that it returns has then been padded with `fill`.
Value padded_to_same(op::Window& window, const Value& data, const std::vector<int64_t>& kernel,
                     const Expr& fill, bool before = false);

// Ones over the data's spatial axes, for one image and channel. Pooled as the data is, they tell how much of
// each window is not padding.
Value plane_of_ones(const Value& data);

// The kernels are [inputs, outputs / groups, fixed extents...]. The result has these spatial extents, from
// `starts` on in the uncropped one. `prepare`, if given, has the last word on the weights.
Value transposed_conv(const Value& data, const Value& kernels, const op::Conv& of, const Shape& extents,
                      const Shape& starts, const std::function<Value(const Value&)>& prepare = {});

}  // namespace hone
