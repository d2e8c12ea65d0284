// Inside this folder: convolution and pooling code that the ONNX and TFLite importers share.
#pragma once

#include "compiler/import/value.h"

namespace hone {

// A window with strides and dilations of 1, and no padding.
op::Window plain_window(size_t axes);

// Sets SAME padding, which gives ceil(extent / stride) outputs along each spatial axis. With an odd total,
// the extra element goes after the data, or before it if `before` is set.
void pad_to_same(op::Window& window, const Shape& data, const std::vector<int64_t>& kernel,
                 bool before = false);

// Like `pad_to_same`, but allows the leading padding to depend on a dynamic dimension. op::Window cannot
// express that, so the returned data is then explicitly padded with `fill`.
Value padded_to_same(op::Window& window, const Value& data, const std::vector<int64_t>& kernel,
                     const Expr& fill, bool before = false);

// A tensor of ones with the data's spatial extents, for one image and one channel. Pooling it like the data
// tells how much of each window is not padding.
Value plane_of_ones(const Value& data);

// `kernels` is [inputs, outputs / groups, fixed extents...]. The result is the part of the full output that
// begins at `starts` and has the spatial `extents`. `prepare`, if given, is applied to the rearranged weights
// just before each convolution.
Value transposed_conv(const Value& data, const Value& kernels, const op::Conv& of, const Shape& extents,
                      const Shape& starts, const std::function<Value(const Value&)>& prepare = {});

}  // namespace hone
