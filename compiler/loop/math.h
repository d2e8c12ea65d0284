// Exp, log, erf, tanh, sin, cos and pow as arithmetic that works on whole vectors and needs no libm.
//
// In float32 the relative error is under 5e-7, and in float64 under 1e-14 (for pow, times the result's
// logarithm; for sin and cos, while the argument is under 1e9). NaN gives NaN, and exp gives 0 for results
// below twice the least normal number.
#pragma once

#include <vector>

#include "compiler/expr/expr.h"

namespace hone::loop {

bool is_transcendental(Op op);

// The operands are floats of one type.
Expr expand_transcendental(Op op, const std::vector<Expr>& operands);

}  // namespace hone::loop
