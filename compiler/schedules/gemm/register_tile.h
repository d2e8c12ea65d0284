// Inside this folder: the block of a matrix product that stays in registers, and how such blocks cover it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "compiler/loop/builder.h"
#include "compiler/schedules/space/schedule.h"
#include "support/target.h"

namespace hone {

// The tiles that fit the registers and suit a product of this many rows and columns, by columns and then
// rows.
std::vector<TileShape> tiles_for(const Expr& rows, const Expr& columns, int lanes, const Target& target);

// The one of them that a core with two multiply-add units and two load units should finish first. Each vector
// of the right operand may cost `extra` more loads, and as many multiply-adds.
TileShape likeliest_tile(const std::vector<TileShape>& tiles, int64_t rows, int64_t columns, int lanes,
                         double extra = 0);

// Leaves the tiles that are as wide as the likeliest at the largest sizes.
void keep_likeliest_width(std::vector<TileShape>& tiles, const Expr& rows, const Expr& columns, int lanes);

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

// Memory that a tile fetches into the second-level cache, evenly as it goes.
// It gives the lines for so many steps from `step` on.
using Lookahead = std::function<std::vector<Expr>(const Expr& step, int64_t steps)>;

// The share that falls to tile `place` of `sharers`, of the chunk that lies right after the one at `chunk`.
Lookahead share_of_next(const Expr& chunk, const Expr& steps, int64_t step_bytes, int64_t sharers,
                        const Expr& place);

// Likewise of `rows` rows that lie apart. A tile takes one line for each of its groups of steps.
Lookahead share_of_rows(const Expr& first, const Expr& stride_bytes, int64_t rows, int64_t row_bytes,
                        int64_t steps, const Expr& place);

class RegisterTile {
 public:
  using Factor = std::function<Expr(int64_t position, const Expr& step)>;
  using Line = std::function<Expr(int64_t position)>;

  // Starts at zero. With `word`, the factors are words and each step is their dot product.
  RegisterTile(loop::Builder& b, int64_t rows, int64_t vectors, Type type, std::optional<Word> word = {});

  // At each step, adds the outer product of a scalar for each row and a vector for each column of vectors.
  void add_products(const Expr& steps, int64_t unroll, const Factor& scalar_of_row,
                    const Factor& vector_of_column, const Lookahead& ahead = {});

  void start_row(int64_t row, const Expr& value);

  // To and from memory, with `stride` elements from row to row. Matrices are stored as the rows that they
  // hold.
  void load(const Expr& address, const Expr& stride);
  void store(const Expr& address, const Expr& stride);

  // Adds the tile to float64 sums in memory, which start at zero unless `continues`, and takes on their
  // values.
  void add_to_wide(const Expr& address, const Expr& stride, const Expr& continues);

  const Expr& at(int64_t row, int64_t vector) const { return totals_[row * vectors_ + vector]; }

 private:
  void add_product(const Line& scalar_of_row, const Line& vector_of_column);
  Expr address_of(const Expr& address, const Expr& stride, size_t cell, DType dtype) const;

  loop::Builder& b_;
  int64_t rows_;
  int64_t vectors_;
  Type type_;
  std::optional<Word> word_;
  std::vector<Expr> totals_;
};

}  // namespace hone
