// Expands the transcendental operations into arithmetic that vectorises and needs no libm.
//
// In float32 the relative error is under 5e-7, and in float64 under 1e-14 (for pow, times the result's
// logarithm), down to the denormals. NaN gives NaN. The same bounds are on the absolute error for logistic
// and normal_cdf, and for the sine and cosine of an angle beyond 1e9.
#pragma once

#include <vector>

#include "compiler/expr/expr.h"

namespace hone::loop {

bool is_transcendental(Op op);

// The operands are floats of one type. A register holds `vector_bytes`.
Expr expand_transcendental(Op op, const std::vector<Expr>& operands, int vector_bytes);

}  // namespace hone::loop
