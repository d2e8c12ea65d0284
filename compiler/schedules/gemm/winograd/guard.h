// Finding the squares that Winograd's algorithm would get wrong in floats.
//
// The algorithm mixes all of a square's pixels, and relies on the mixture cancelling again. A NaN, an
// infinity or a sentinel such as -1e9 does not cancel, and would reach outputs whose window never sees it. So
// the data's transform compares two energies (sums of squares over the channels): that of all the pixels, and
// that of each core, which is the pixels in the middle of the windows of 2x2 neighbouring outputs.
//
// A square is safe if the first is finite, and not too many times any of the second.
#pragma once

#include "compiler/schedules/gemm/winograd/squares.h"

namespace hone {

// For one square. The data's transform calls it for each column of pixels.
class WinogradGuard {
 public:
  WinogradGuard(loop::Builder& b, const Squares& squares, Type vector);

  void start_column();
  void see(const std::vector<Expr>& column);  // One vector of its channels.
  void end_column(const Expr& across);
  // A float that is zero or more, and so not NaN, if the square is safe.
  Expr margin(const Squares::Corner& corner);

 private:
  Expr core_at(const Expr& across, int64_t down) const;

  loop::Builder& b_;
  const Squares& squares_;
  Type vector_;
  Expr whole_;
  Expr cores_;              // For each column, the energy of each core's rows.
  std::vector<Expr> rows_;  // The energy of each pixel of the current column.
};

}  // namespace hone
