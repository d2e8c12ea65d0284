// Inside this folder: float32 sums of many terms.
//
// A float32 accumulator drifts once it is much larger than its terms: 24 million times 0.7 comes out 1% off.
// So a long sum runs in blocks, and each block's float32 sum is added to a float64 one.
#pragma once

#include <functional>
#include <vector>

#include "compiler/expr/definition.h"
#include "compiler/loop/builder.h"

namespace hone {

// The most terms that one accumulator takes in a block, which keeps its drift under 1e-5.
inline constexpr int64_t kTermsInABlock = 256;

// A matrix product's terms have either sign, and its registers are full, so its blocks are longer. Up to K =
// kDeepestPlainProduct it uses a single block.
inline constexpr int64_t kDeepestPlainProduct = 8192;
inline constexpr int64_t kDepthOfABlock = 1024;

class LongSum {
 public:
  // The accumulators are variables, and each sums `terms` terms. Only a long sum of float32 gets blocks.
  LongSum(loop::Builder& b, Reduction reduction, std::vector<Expr> accumulators, const Expr& terms);

  // Calls `body` for each block of the terms 0..count-1. Each accumulator takes one term in `stride`. It may
  // be called many times.
  void for_each_block(const Expr& count, int64_t stride,
                      const std::function<void(const Expr& first, const Expr& size)>& body);

  // Leaves the whole sums in the accumulators.
  void finish();

 private:
  loop::Builder& b_;
  std::vector<Expr> accumulators_;
  std::vector<Expr> wide_;  // Empty if there are no blocks.
};

}  // namespace hone
