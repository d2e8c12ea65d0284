// Inside this folder: a warp's share of a GEMM's result, in its threads' registers.
#pragma once

#include <array>

#include "compiler/schedules/gpu/panel.h"

namespace hone::gpu {

// The accumulators for neighbouring columns of one row of the block's tile.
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
  // Assigns a value to each of the accumulators in `totals`.
  void assign(loop::Builder& b, const std::vector<Expr>& values) const {
    const size_t each = totals.size() / registers.size();
    for (size_t k = 0; k < registers.size(); ++k)
      b.assign(registers[k], each == 1 ? values[k] : shuffle(values[2 * k], values[2 * k + 1], {0, 1, 2, 3}));
  }

  std::vector<Totals> totals;
  std::vector<Expr> registers;  // The variables that hold them, in their order.
  int64_t row_lanes = 0;        // So many neighbouring lanes share each row.
  // Adds the product of the panels that start at these places.
  std::function<void(const std::array<Expr, 2>& starts)> multiply;
};

// Both declare the accumulators. The first multiplies in each thread, by fma or dp4a; the second by mma.
WarpTile thread_tiles(Phase& phase, Numbers numbers, const std::array<Side, 2>& sides);
WarpTile tensor_core_tiles(Phase& phase, Numbers numbers, const std::array<Side, 2>& sides);

}  // namespace hone::gpu
