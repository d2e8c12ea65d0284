// Reshape, Slice, Expand and Pad, where the shape, bounds or pads depend on data known only at run time.
#pragma once

#include "compiler/import/onnx/call.h"

namespace hone::onnx_import {

// `shape` holds the extents that are known at import time. The others are undefined.
Value reshape_by_data(const Call& c, Shape shape);

// The first index and the element count of a slice along an axis of this extent, clamped by ONNX's rules. The
// bounds may be any expressions.
std::pair<Expr, Expr> clamp_slice(const Expr& given_start, const Expr& given_end, int64_t step,
                                  const Expr& extent);

// Slices x along one axis, between the node's starts[k] and ends[k]. The result is a copy, not a view.
Value slice_by_data(const Call& c, const Value& x, int64_t k, int64_t axis, int64_t step);

// The shape that an Expand asks for, whether or not it depends on data.
Shape expanded_extents(const Call& c);

// Pad in the "constant" mode.
Value pad_by_data(const Call& c);

}  // namespace hone::onnx_import
