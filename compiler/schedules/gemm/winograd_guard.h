// Inside this folder: finding the squares that Winograd's algorithm would get wrong, and computing them
// directly.
//
// The algorithm mixes all of a square's pixels, and relies on the mixture cancelling again. A NaN, an
// infinity or a sentinel such as -1e9 does not cancel, and would reach outputs whose window never sees it. So
// the data's transform compares two energies (sums of squares over the channels):
//
//   that of the whole square, from a few of its factors, which between them hold every pixel;
//   that of each quadrant's core: the 2x2 pixels that all of the quadrant's windows see.
//
// A square is safe if the first is finite, and at most a few thousand times each of the second.
#pragma once

#include "compiler/schedules/gemm/winograd_weights.h"
#include "compiler/schedules/vector/vectorizer.h"

namespace hone {

class WinogradGuard {
 public:
  using Factor = std::function<Expr(int64_t point, const Lanes& channels)>;

  // For one square. `corner` is its image, and its first row and column in the result.
  WinogradGuard(loop::Builder& b, const Task& task, const WinogradTransforms& transforms, Type vector,
                Indices corner)
      : b_(b), task_(task), transforms_(transforms), vector_(vector), corner_(std::move(corner)) {}

  // The data's transform calls these for each column of pixels: `see` with each vector of its channels.
  void start();
  void start_column();
  void see(const std::vector<Expr>& column);
  void end_column(const Expr& across);
  // A float that is zero or more, and so not NaN, if the square is safe.
  Expr margin(const Factor& factor);

  // The plain sums for one row of the square, and one vector of output channels. `weights` is the address of
  // that vector in its panel, and a pixel in the padding reads `zeros`.
  std::vector<Expr> plain_row(const Expr& down, const Memory& data, const Expr& zeros,
                              const WinogradWeights& packing, const Expr& weights);

 private:
  // In a square of 2x2, an output depends only on the factors of its own window's pixels.
  bool has_quadrants() const { return transforms_.outputs() > 2; }
  Expr core_at(const Expr& across, int64_t half) const;

  loop::Builder& b_;
  const Task& task_;
  const WinogradTransforms& transforms_;
  Type vector_;
  Indices corner_;
  Expr cores_;              // For each column, the energy of its rows 1 and 2, and of 3 and 4.
  std::vector<Expr> rows_;  // The current column's, for each of those rows.
};

}  // namespace hone
