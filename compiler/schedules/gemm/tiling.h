// How register tiles of MR rows and NR columns cover a GEMM's result, and which sizes are worth trying.
#pragma once

#include <functional>
#include <vector>

#include "compiler/schedules/gemm/microkernel.h"
#include "compiler/schedules/space/knobs.h"

namespace hone {

// A wider tile of paired products or of Strassen's reads B faster than the second-level cache gives it.
inline constexpr int64_t kMostScaledVectors = 3;

// The tiles that fit the registers and suit a result of this size, by columns and then rows.
std::vector<TileShape> tiles_for(const Instruction& instruction, const Expr& rows, const Expr& columns);

// The cycles that a core with two multiply-add units and two load units should take for one step of K. Each
// vector of B may cost `extra` more loads, and as many multiply-adds.
double cycles_for(const Instruction& instruction, TileShape tile, int64_t rows, int64_t columns,
                  double extra = 0);

// Rows in tiles. Where their number is fixed, the tiles differ by at most one row, so that none is too thin
// to keep the core busy. Where it is dynamic, the last tile is one of three heights, and repeats the last
// row.
class RowTiling {
 public:
  RowTiling(Expr rows, int64_t most);

  const Expr& tiles() const { return tiles_; }
  int64_t height() const { return height_; }
  // For the tile after the last, the number of rows.
  Expr first_row(const Expr& tile) const;

  // Emits `body` for each kind of tile. It gets the tile's height and a function from 0..height-1 to its
  // rows.
  using RowAt = std::function<Expr(const Expr& place)>;
  void dispatch(loop::Builder& b, const Expr& tile,
                const std::function<void(int64_t, const RowAt&)>& body) const;

 private:
  Expr rows_;
  Expr tiles_;
  int64_t height_;
};

}  // namespace hone
