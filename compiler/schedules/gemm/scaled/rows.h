// Operands for the float32 GEMMs that add them before they multiply: paired.h and strassen.h.
//
// Such sums are only accurate if their terms are of like size. So powers of two, which are exact, bring each
// step of K in B to the same size (A takes the inverse), and then each column of B and each row of A to a
// root mean square of about 1.
//
// The error then follows the norms of the row and the column, where a plain sum's follows their products. The
// two differ much only if most of the row meets weights that are next to nothing. A row is unsafe, and takes
// the plain sum from the same packed operands, if it
//
//   has most of its size in fewer elements than twice the tiny weights of the sparsest column (a one-hot row,
//   a sentinel, any row of a triangular or pruned matrix);
//   has so few significant bits that its products are exact (integers); or
//   is not finite, or too large or small to square, or the weights are.
#pragma once

#include "compiler/schedules/gemm/sources.h"

namespace hone {

// Whether the GEMM is by constant float32 weights, and large enough to repay scaling its rows.
bool suits_scaling(const Task& task, const Target& target);

// The layout of the packed weights. In order: the factor for each step of K in A; two limits for a safe row
// (its least spread, and a mask of bits of which it must have one); each panel's tables; and the panels.
struct ScaledLayout {
  ScaledLayout(const Operands& operands, int64_t of_width);

  // A panel's tables: its columns' scales, and their accumulators' initial values with one pair and with two.
  static constexpr int64_t kTables = 3;

  int64_t steps;  // Of a panel. Zeros fill them up to a multiple of kStepsOfPairs.
  int64_t width;
  int64_t panels;
  // Where the last three parts begin, in floats.
  int64_t limits;
  int64_t columns;
  int64_t first_panel;
};

Definition scaled_packing(const Task& task, const Operands& operands, const ScaledLayout& layout);

// The power of two that is nearest to the root of a positive, normal float32.
Expr root_as_power_of_two(const Expr& square);

// Packs and scales each row of A, and records its Facts for the microkernel.
class ScaledRows : public PackedRows {
 public:
  enum Fact : uint8_t { start_of_pairs, scale, is_unsafe, facts };

  ScaledRows(Nest& nest, const Operands& operands);

  void prepare(const Site& block) override;

  const ScaledLayout& layout() const { return layout_; }
  Expr fact_of(const Site& block, const Expr& row, Fact fact) const;
  // A vector of one of the panel's tables.
  Expr of_columns(const Expr& panel, int64_t table, int64_t vector) const;

 private:
  bool is_one_run() const { return element_count(operands_.outer_depth).is(1); }
  void for_each_levelled(
      const Site& block, const Expr& row,
      const std::function<void(const Expr& value, const Lanes& steps, int64_t third)>& body);
  std::vector<Expr> measure_row(const Site& block, const Expr& row);
  Expr judge_rows(const Site& block, const Lanes& rows, const Expr& sums);
  Expr place_of(const Site& block, const Expr& row, Fact fact) const;
  Expr in_tables(Type type, const Expr& position) const;

  Nest& nest_;
  const Operands& operands_;
  ScaledLayout layout_;
  Expr facts_;
};

}  // namespace hone
