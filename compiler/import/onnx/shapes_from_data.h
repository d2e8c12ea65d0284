// Reshape, Slice, Expand and Pad, where the numbers that shape their results depend on data.
#pragma once

#include "compiler/import/onnx/call.h"

namespace hone::onnx_import {

// `shape` has the extents that are known, and the others undefined.
Value reshape_by_data(const Call& c, Shape shape);

// The first index and the count of a slice along an axis of this extent. The numbers may be any expressions.
std::pair<Expr, Expr> clamp_slice(const Expr& given_start, const Expr& given_end, int64_t step,
                                  const Expr& extent);

// Along one axis, between the node's `k`th start and end. The result is a copy.
Value slice_by_data(const Call& c, const Value& x, int64_t k, int64_t axis, int64_t step);

// An Expand's shape, whether it is known or not.
Shape expanded_extents(const Call& c);

// With a constant.
Value pad_by_data(const Call& c);

}  // namespace hone::onnx_import
