// Copies of a GEMM's A, in the form that its instruction reads.
#pragma once

#include "compiler/schedules/gemm/operands.h"

namespace hone {

// Adds a phase that copies all of A, as the operands' `layout_of_a` says, and gives the copy's address.
Expr stage_a(Nest& nest, const Operands& operands);

// Copies `count` values of `dtype` that lie `stride` apart into adjacent elements of the nest's instruction.
void copy_run(Nest& nest, DType dtype, const Expr& from, const Expr& stride, const Expr& to,
              const Expr& count);

}  // namespace hone
