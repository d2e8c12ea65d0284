// The discrete Fourier transform, in O(n log n) time.
#pragma once

#include "compiler/import/value.h"

namespace hone::onnx_import {

// Transforms [..., points, parts] to [..., bins, 2], after truncating or zero-padding the points to `length`.
// `parts` is 1 for real data and 2 for complex. `halved` is ONNX's `onesided`: a forward transform returns
// length / 2 + 1 bins, and an inverse takes those and returns the real signal [..., length, 1].
Value fourier(const Value& x, const Expr& length, bool inverse, bool halved);

}  // namespace hone::onnx_import
