// A float32 microkernel that passes the multiply-add peak, on cores that have separate pipes for additions.
//
// Winograd's inner product of 1968 takes two steps of K with one multiplication and two additions:
//
//   a0 * b0 + a1 * b1 = (a0 + b1) * (a1 + b0) - a0 * a1 - b0 * b1
//
// The last two terms are summed once for each row of A and each column of B. With a plain step beside each
// pair, two adders and two multipliers are all busy, and three steps take the time of two. That is two
// pairs in six steps, and needs six instructions a cycle. Where another thread shares the core and leaves
// four, one pair in six is faster.
//
// Adding a to b is only accurate if they are of like size. So powers of two, which are exact, bring each
// step of K in B to the same size (A takes the inverse), and then each column of B and each row of A to a
// root mean square of about 1. Half of the pairs have one sign flipped in both, so that the extra terms
// cancel on average even for operands that are all positive.
//
// The error then follows the norms of the row and the column, where a plain sum's follows their products. The
// two differ much only if most of the row meets weights that are next to nothing. A tile takes the plain sum,
// from the same packed operands, if any of its rows
//
//   has most of its size in fewer elements than twice the tiny weights of the sparsest column (a one-hot row,
//   a sentinel, any row of a triangular or pruned matrix);
//   has so few significant bits that its products are exact (integers); or
//   is not finite, or too large or small to square, or the weights are.
#pragma once

#include "compiler/schedules/gemm/sources.h"

namespace hone {

bool suits_pairs(const Task& task, const Target& target);

// Where the tables that go before the packed panels lie, in floats.
struct PairedHeader {
  PairedHeader(int64_t steps, int64_t panels, int64_t width)
      : limits(ceil_div(steps, width)->integer * width),
        columns(limits + width),
        size(columns + kTables * panels * width) {}

  static constexpr int64_t kTables = 3;

  // From 0: what each step of A is multiplied by.
  int64_t limits;  // The least spread of a row, and the bits of which it must have one.
  int64_t
      columns;  // For each panel, its columns' scales, and what their sums start at with one pair and two.
  int64_t size;
};

// From the plain packing, whose one stage is the panels.
Definition paired_packing(Definition plain, const Nest& nest, const PairedHeader& header);

// The power of two that is nearest to the root of a positive, normal float32.
Expr root_as_power_of_two(const Expr& square);

class PairedRows : public PackedRows {
 public:
  using PackedRows::PackedRows;

  // The microkernel packs each row as it scales it.
  void prepare(const Site& /*block*/) override {}
};

class PairedProducts : public Microkernel {
 public:
  PairedProducts(Nest& nest, const Operands& operands, PackedRows& rows, const PairedHeader& header);

  void prepare(const Site& block) override;
  void start(const Site& site, RegisterTile& tile) override;
  void multiply(const Site& site, RegisterTile& tile, const Steps& steps) override;
  void finish(const Site& site, RegisterTile& tile) override;

 private:
  // What is kept of each row.
  enum Fact : uint8_t { start_of_sums, scale, is_unsafe, facts };

  bool is_one_run() const { return element_count(operands_.outer_depth).is(1); }
  void for_each_levelled(
      const Site& block, const Expr& row,
      const std::function<void(const Expr& value, const Lanes& steps, int64_t third)>& body);
  std::vector<Expr> measure_row(const Site& block, const Expr& row);
  Expr judge_rows(const Site& block, const Lanes& rows, const Expr& sums);
  Expr place_of(const Site& block, const Expr& row, Fact fact) const;
  Expr fact_of(const Site& site, int64_t row, Fact fact) const;
  Expr is_plain(const Site& site) const;
  Expr in_header(Type type, const Expr& position) const;
  Expr of_columns(const Site& site, int64_t which, int64_t vector) const;

  Nest& nest_;
  const Operands& operands_;
  PackedRows& rows_;
  PairedHeader header_;
  Expr facts_;
};

}  // namespace hone
