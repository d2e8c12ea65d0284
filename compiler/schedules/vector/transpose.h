// Inside this folder: transposing a block of four-byte elements, with shuffles instead of gathers.
#pragma once

#include "compiler/loop/builder.h"
#include "compiler/schedules/vector/lanes.h"

namespace hone {

// A matrix whose rows are contiguous.
struct Matrix {
  Expr address;
  Expr stride;               // From row to row, in elements.
  bool is_invariant = true;  // Nothing writes it during this phase.
};

// to[c, r] = from[r, c], for the rows r that are active in `rows` and each c below `columns`.
void transpose_rows(loop::Builder& b, const Matrix& from, const Matrix& to, const Lanes& rows,
                    const Expr& columns);

}  // namespace hone
