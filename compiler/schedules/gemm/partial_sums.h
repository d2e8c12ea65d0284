// Microkernels that sum a block of K in a narrow type, and add each block's sums to float32 ones.
//
// The registers hold the narrow sums, so meanwhile the float32 ones wait in the first-level cache.
#pragma once

#include "compiler/schedules/gemm/operands.h"

namespace hone {

// The steps in a block. 0 for an instruction whose accumulators take all of K.
int64_t steps_of_partial_sums(const Instruction& instruction);

// For Arithmetic::byte_blocks, whose blocks have their own scales, and for Word::float16s, whose sums would
// otherwise lose their small terms.
class PartialSums : public Microkernel {
 public:
  PartialSums(Nest& nest, const Operands& operands);

  void multiply(const Site& site, RegisterTile& tile, const Steps& steps) override;

 private:
  void add_scaled_block(const Site& site, RegisterTile& tile, const Steps& steps, const Expr& block);
  void add_float16_block(const Site& site, RegisterTile& tile, const Steps& steps);

  Nest& nest_;
  const Operands& operands_;
  Instruction narrow_;
  Expr waiting_;
};

}  // namespace hone
