// A GEMM's epilogue: the fused stages that turn its accumulators into its result.
#pragma once

#include "compiler/schedules/gemm/operands.h"

namespace hone {

// Runs the epilogue on one row of the site's panel, whose sums lie in memory. `result_at` gives the result's
// indices for a column.
void finish_row(Nest& nest, const Site& site, const Expr& sums,
                const std::function<Indices(const Expr& column)>& result_at);

// Prefetches what the epilogue will read and write for one row of the site's panel.
void prefetch_row(Nest& nest, const Site& site, const std::function<Indices(const Expr& column)>& result_at);

class FusedEpilogue : public Epilogue {
 public:
  FusedEpilogue(Nest& nest, const GemmView& operands) : nest_(nest), operands_(operands) {}

  void prefetch(const Site& site) override;
  void finish_tile(const Site& site, RegisterTile& tile, const Expr& room) override;

 private:
  Nest& nest_;
  const GemmView& operands_;
};

}  // namespace hone
