// The discrete Fourier transform, in time that grows as n log n.
#pragma once

#include "compiler/import/value.h"

namespace hone::onnx_import {

// From [..., points, parts] to [..., bins, 2], after the points are cut or filled up to `length`. With
// `halved`, it gives half of the spectrum, and an inverse takes that half and gives [..., length, 1].
Value fourier(const Value& x, const Expr& length, bool inverse, bool halved);

}  // namespace hone::onnx_import
