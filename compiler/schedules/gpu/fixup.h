// Inside this folder: the fixup of a split-K or stream-K GEMM. The blocks that each summed part of one tile's
// K (its sharers) add their accumulators together, within the same launch.
//
// Each block stores its accumulators in scratch, and increments the tile's counter. The last to arrive adds
// them all, its own too, in a fixed order. So the sum does not depend on which is last, and no block waits.
#pragma once

#include "compiler/schedules/gpu/warp_tile.h"

namespace hone::gpu {

struct Sharers {
  Expr count;
  Expr own;                                      // This block's number among them.
  Expr counter;                                  // Of the launch's counters. No other tile has it.
  std::function<Expr(const Expr& sharer)> slot;  // In scratch. No other tile's sharer has it.
};

// Returns whether this block arrived last, and so has the complete sums in the tile's registers. Each slot in
// `slots` has room for one block's accumulators, and `flag` is a word of shared memory.
Expr join_totals(Phase& phase, const WarpTile& tile, const Sharers& sharers, const Expr& slots,
                 const Expr& flag);

}  // namespace hone::gpu
