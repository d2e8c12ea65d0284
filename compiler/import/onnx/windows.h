// The attributes that every operator with a sliding window has.
#pragma once

#include "compiler/import/onnx/call.h"
#include "compiler/import/windows.h"

namespace hone::onnx_import {

// Over input 0, with auto_pad resolved as for a convolution.
op::Window read_window(const Call& c, const Integers& kernel);
// Over no input in particular, and with only the `pads` attribute.
op::Window read_explicit_window(const Call& c, size_t axes);

// From the shape of that input.
Integers kernel_of_weights(const Call& c, size_t input = 1);

// Adds that input, if the node has it, to each channel.
Value with_bias(const Value& result, const Call& c, size_t input = 2);

}  // namespace hone::onnx_import
