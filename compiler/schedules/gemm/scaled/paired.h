// A float32 microkernel that passes the multiply-add peak, on cores that have separate pipes for additions.
//
// Winograd's inner product of 1968 takes two steps of K with one multiplication and two additions:
//
//   a0 * b0 + a1 * b1 = (a0 + b1) * (a1 + b0) - a0 * a1 - b0 * b1
//
// The last two terms are summed once for each row of A and each column of B. With a plain step beside each
// pair, two adders and two multipliers are all busy, and three steps take the time of two. That is two
// pairs in six steps, and needs six instructions a cycle. Where another thread shares the core and leaves
// four, one pair in six is faster.
//
// Half of the pairs have one sign flipped in both operands, so that the extra terms cancel on average even
// for operands that are all positive. A tile takes the plain sum if one of its rows is unsafe (rows.h).
#pragma once

#include "compiler/schedules/gemm/scaled/rows.h"

namespace hone {

bool suits_pairs(const Task& task, const Target& target);

// Gives the nest its parts, and emits it.
void emit_paired(Nest& nest, const Operands& operands);

}  // namespace hone
