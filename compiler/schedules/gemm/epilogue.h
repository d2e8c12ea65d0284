// From a GEMM's sums to its result: the stages that were fused after it.
#pragma once

#include "compiler/schedules/gemm/operands.h"

namespace hone {

// Runs them on one row of the site's panel, whose sums lie in memory. `result_at` gives the result's indices
// for a column.
void finish_row(Nest& nest, const Site& site, const Expr& sums,
                const std::function<Indices(const Expr& column)>& result_at);

// Asks for the memory that those stages will read and write for such a row.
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
