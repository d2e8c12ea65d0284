// Reads the attributes that all sliding-window operators share: strides, dilations, pads and auto_pad.
#pragma once

#include "compiler/import/onnx/call.h"
#include "compiler/import/windows.h"

namespace hone::onnx_import {

bool pads_to_same(const Call& c);

// The window over input 0, with auto_pad resolved as for a convolution.
op::Window read_window(const Call& c, const Integers& kernel);
// The same over `data`. A Window holds only fixed pads, so if the padding depends on a dynamic dimension,
// `data` is replaced by a copy that is padded with `fill`.
op::Window read_window(const Call& c, const Integers& kernel, Value& data, const Expr& fill);
// The window from the attributes alone, ignoring auto_pad.
op::Window read_explicit_window(const Call& c, size_t axes);

// Convolves `data` with `weights`, using the node's attributes.
Value convolve(const Call& c, Value data, const Value& weights);

// The kernel's spatial extents, from the shape of the weights in `input`.
Integers kernel_of_weights(const Call& c, size_t input = 1);

// Adds the per-channel bias in `input`, if the node has one.
Value with_bias(const Value& result, const Call& c, size_t input = 2);

}  // namespace hone::onnx_import
