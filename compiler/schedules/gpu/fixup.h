// Inside this folder: blocks that each summed a stretch of one tile's k join their totals, within one launch.
//
// Each leaves its totals in scratch, and counts itself in. The one that comes last adds them all, its own
// too, in a fixed order. So the sum does not depend on which that is, and no block ever waits for another.
#pragma once

#include "compiler/schedules/gpu/warp_tile.h"

namespace hone::gpu {

struct Sharers {
  Expr count;
  Expr own;                                      // This block's number among them.
  Expr counter;                                  // Of the launch's counters. No other tile has it.
  std::function<Expr(const Expr& sharer)> slot;  // In scratch. No other tile's sharer has it.
};

// Gives whether this block goes on, with the whole sums in the tile's registers. `slots` has room for a
// block's totals in each, and `flag` is a word of shared memory.
Expr join_totals(Phase& phase, const WarpTile& tile, const Sharers& sharers, const Expr& slots,
                 const Expr& flag);

}  // namespace hone::gpu
