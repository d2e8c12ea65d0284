// What the operators that normalise along an axis share.
#pragma once

#include "compiler/import/onnx/call.h"

namespace hone::onnx_import {

// Float16 as float32, in which its sums are taken. Other floats as they are; integers are bad input.
Value widened(const Value& x);

// Applies `along` to input 0 and the attribute `axis`. Before opset 13, all the axes from there on are one
// row.
Value along_rows(const Call& c, Value (*along)(const Value& x, int64_t axis));

Value log_softmax(const Value& x, int64_t axis);

}  // namespace hone::onnx_import
