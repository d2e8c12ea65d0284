// The microkernel for AMX, of bytes or of bfloat16.
//
// Up to 32 rows by 32 columns of sums lie in four tiles. Each pass takes 16 steps of K, with two tiles of A
// and two of B:
//
//                 B left   B right
//     A upper     sums 0   sums 1
//     A lower     sums 2   sums 3
//
// A tile's height is fixed for a whole phase, at half of the tallest. Where the rows are fewer, the lower
// half starts early, and both halves compute the rows that they share. A's rows are evenly spaced, and both
// operands are filled up with zeros to whole passes.
#pragma once

#include "compiler/schedules/gemm/operands.h"

namespace hone {

bool suits_tiles(const Task& task, const Target& target);

class MatrixTiles : public Microkernel {
 public:
  explicit MatrixTiles(Nest& nest);

  void start_phase() override;
  void end_phase() override;
  std::unique_ptr<RegisterTile> make_tile(Nest& nest, const Site& site) override;

 private:
  Nest& nest_;
  int64_t rows_;  // Of a tile of A or of sums.
};

}  // namespace hone
