// The attributes that every operator with a sliding window has.
#pragma once

#include "compiler/import/onnx/call.h"

namespace hone::onnx_import {

// Over input 0, with auto_pad resolved as for a convolution.
op::Window read_window(const Call& c, const Integers& kernel);
// Over no input in particular, and with only the `pads` attribute.
op::Window read_explicit_window(const Call& c, size_t axes);
// No strides, dilations or pads.
op::Window plain_window(size_t axes);

// From the shape of input 1.
Integers kernel_of_weights(const Call& c);

// Adds that input, if the node has it, to each channel.
Value with_bias(const Value& result, const Call& c, size_t input = 2);

}  // namespace hone::onnx_import
