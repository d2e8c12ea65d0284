// Inside this folder: what some instructions need done to the rows of a dot kernel's left operand.
#pragma once

#include "compiler/loop/builder.h"

namespace hone {

// Emits `body` for the start of each run of a row.
using Runs = std::function<void(const std::function<void(const Expr& address)>& body)>;

// What Word::unsigned_bytes adds to each of the row's totals, negated, in every lane: 128 times its sum.
Expr surplus_of_row(loop::Builder& b, Type type, const Runs& runs, const Expr& words);

// Writes so many words of 8 bytes from each of two rows, in turn.
void interleave_rows(loop::Builder& b, const Expr& upper, const Expr& lower, const Expr& to,
                     const Expr& words);

}  // namespace hone
