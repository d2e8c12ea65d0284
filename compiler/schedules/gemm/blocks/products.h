// The microkernel for weights in blocks.
#pragma once

#include "compiler/schedules/gemm/blocks/weights.h"

namespace hone {

// Sums each group by itself, and adds it to the tile with its scales. Where both sums do not fit the
// registers, the tile waits in the first-level cache.
class GroupProducts : public Microkernel {
 public:
  GroupProducts(Nest& nest, const BlockForm& form, const BlockWeights& weights);

  void multiply(const Site& site, RegisterTile& tile, const Steps& steps) override;

 private:
  // By row, and then by accumulator.
  using Sums = std::vector<std::vector<Expr>>;

  Sums sum_group(const Site& site, const Steps& steps, const Expr& group);
  std::vector<Expr> operands_of_b(const Site& site, const Steps& steps, const Expr& group, int64_t operand);
  Expr add_product(const Expr& sum, const Expr& a, const Expr& b) const;

  // For each accumulator of a row.
  std::vector<Expr> of_columns(const Site& site, int64_t input, const Expr& group);

  Nest& nest_;
  const BlockForm& form_;
  const BlockWeights& weights_;
  Expr waiting_;
};

}  // namespace hone
