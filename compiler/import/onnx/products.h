// The matrix product that the float and the quantised operators share.
#pragma once

#include "compiler/import/value.h"

namespace hone::onnx_import {

// NumPy's matmul: a vector `a` is treated as one row and a vector `b` as one column, and that axis is dropped
// from the result. Float16 operands are widened, so their result is float32.
Value multiply(const Value& a, const Value& b, op::MatMul flags = {});

}  // namespace hone::onnx_import
