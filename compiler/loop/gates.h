// Inside this folder: Op::logistic and Op::normal_cdf, the gates of SiLU and GELU, as piecewise polynomials
// whose coefficients are looked up in registers. That needs no division, and half the operations of the
// formulas in math.cc.
#pragma once

#include "compiler/expr/expr.h"

namespace hone::loop {

bool has_gate_table(Op op, Type type, int vector_bytes);

Expr gate_by_table(Op op, const Expr& x);

}  // namespace hone::loop
