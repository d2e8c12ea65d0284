// Inside this folder: a warp's share of a product, in its threads' registers.
#pragma once

#include <array>

#include "compiler/schedules/gpu/panel.h"

namespace hone::gpu {

// Neighbouring columns of one row of the block's tile.
struct Totals {
  Expr row;
  Expr column;
  Expr values;
};

// A warp's part of one factor.
struct Side {
  Panel panel;
  Expr first;  // Among the block's lines.
  int64_t lines = 0;
};

struct WarpTile {
  std::vector<Totals> totals;
  // Adds the product of the panels that start at these places.
  std::function<void(const std::array<Expr, 2>& starts)> multiply;
};

// Each declares the totals. The first multiplies in each thread, by fma or dp4a; the second by mma.
WarpTile thread_tiles(Phase& phase, Numbers numbers, const std::array<Side, 2>& sides);
WarpTile tensor_core_tiles(Phase& phase, Numbers numbers, const std::array<Side, 2>& sides);

}  // namespace hone::gpu
