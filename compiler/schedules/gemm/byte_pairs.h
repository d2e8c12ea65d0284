// Exact products of bytes, by an instruction that sums two of them in 16 bits.
//
// A pair of weights that could saturate (compiler/tasks/saturation.h) gives up its second. What is taken out
// of a step of a panel makes up an extra step, which follows the run's own:
//
//   weights  [100 90 -3 7]   are packed as   [100 0 -3 7],   and an extra step has   [0 90 0 0]
//
// After the panels come the extra steps, with room for as many again, and then for each run of each panel
// their number and their places in it.
#pragma once

#include "compiler/schedules/gemm/operands.h"

namespace hone {

bool suits_byte_pairs(const Task& task);

// K must be one chunk.
class BytePairs : public Microkernel {
 public:
  explicit BytePairs(Nest& nest);

  // From the plain packing, whose one stage is the panels.
  Definition packing(Definition plain) const;
  void multiply(const Site& site, RegisterTile& tile, const Steps& steps) override;

 private:
  Nest& nest_;
  Expr runs_;  // Of all panels.
};

}  // namespace hone
