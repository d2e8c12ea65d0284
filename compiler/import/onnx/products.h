// The matrix product that the float and the quantised operators share.
#pragma once

#include "compiler/import/value.h"

namespace hone::onnx_import {

// A vector is one row on the left and one column on the right, and that axis then leaves the result.
// Float16 is summed in float32.
Value multiply(const Value& a, const Value& b, op::MatMul flags = {});

}  // namespace hone::onnx_import
