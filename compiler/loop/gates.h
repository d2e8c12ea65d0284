// Inside this folder: the gates of activations as polynomials in pieces, with their coefficients looked up in
// registers. That takes no division, and half the operations of their formulas.
#pragma once

#include "compiler/expr/expr.h"

namespace hone::loop {

bool has_gate_table(Op op, Type type, int vector_bytes);

Expr gate_by_table(Op op, const Expr& x);

}  // namespace hone::loop
