// The attributes that every operator with a sliding window has.
#pragma once

#include "compiler/import/onnx/call.h"
#include "compiler/import/windows.h"

namespace hone::onnx_import {

bool pads_to_same(const Call& c);

// Over input 0, with auto_pad resolved as for a convolution.
op::Window read_window(const Call& c, const Integers& kernel);
// The same over `data`, which it pads with `fill` where the window cannot hold that padding.
op::Window read_window(const Call& c, const Integers& kernel, Value& data, const Expr& fill);
// Over no input in particular, and with only the `pads` attribute.
op::Window read_explicit_window(const Call& c, size_t axes);

// Of `data`, with the node's attributes.
Value convolve(const Call& c, Value data, const Value& weights);

// From the shape of that input.
Integers kernel_of_weights(const Call& c, size_t input = 1);

// Adds that input, if the node has it, to each channel.
Value with_bias(const Value& result, const Call& c, size_t input = 2);

}  // namespace hone::onnx_import
