// Shared by the operators that normalise along an axis.
#pragma once

#include "compiler/import/onnx/call.h"

namespace hone::onnx_import {

// Casts float16 to float32 for accumulation, and leaves other floats unchanged. Throws bad_input for
// non-floats.
Value widened(const Value& x);

// Applies `along` to input 0, along the node's `axis`. Before opset 13, the axes from `axis` on are first
// flattened into one.
Value along_rows(const Call& c, Value (*along)(const Value& x, int64_t axis));

Value log_softmax(const Value& x, int64_t axis);

}  // namespace hone::onnx_import
