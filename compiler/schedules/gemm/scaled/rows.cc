#include "compiler/schedules/gemm/scaled/rows.h"

#include <cmath>

#include "compiler/schedules/vector/long_sum.h"
#include "compiler/tasks/poles.h"

namespace hone {
namespace {

constexpr DType kFloat = DType::float32;

// Smaller GEMMs do not repay packing and scaling their rows.
constexpr int64_t kLeastDepth = 32;
constexpr int64_t kLeastRun = 16;
constexpr int64_t kLeastColumns = 24;
constexpr int64_t kLeastRows = 4;

// A row's sum of squares must lie between these powers of two.
constexpr int kLeastExponent = -90;
constexpr int kMostExponent = 100;

constexpr int64_t kSums = 4;  // How many sums `measure_row` gives for a row.

// The horizontal sums of four vectors. Each round adds the halves of two vectors, and packs both results into
// one vector.
std::vector<Expr> sums_of_lanes(loop::Builder& b, std::vector<Expr> vectors) {
  const int64_t lanes = vectors[0]->type.lanes;
  for (int64_t half = lanes / 2; half > 0; half /= 2) {
    std::vector<int64_t> lower;
    std::vector<int64_t> upper;
    for (int64_t lane = 0; lane < 2 * lanes; ++lane) (lane / half % 2 == 0 ? lower : upper).push_back(lane);
    std::vector<Expr> sums;
    for (size_t k = 0; k < vectors.size(); k += 2) {
      const Expr& other = vectors[std::min(k + 1, vectors.size() - 1)];
      sums.push_back(b.let(shuffle(vectors[k], other, lower) + shuffle(vectors[k], other, upper)));
    }
    vectors = std::move(sums);
  }
  std::vector<Expr> sums;
  for (int64_t lane = 0; lane < kSums; ++lane) sums.push_back(b.let(slice_lanes(vectors[0], lane, 1)));
  return sums;
}

}  // namespace

bool suits_scaling(const Task& task, const Target& target) {
  if (!target.has_float_vectors || arithmetic_of(task.anchor) != op::Arithmetic::plain ||
      task.inputs[0].type.dtype != kFloat || !is_prepacked(task) || task.plain_sums ||
      has_pole_after_sum(task))
    return false;
  const Operands operands(task, target, {.fold_pad = can_fold_pad(task, target)});
  const int64_t depth = operands.whole_depth()->range.max;
  return operands.batches.is(1) && operands.whole_depth().as_integer() && operands.stride_along_k().is(1) &&
         depth >= kLeastDepth && depth <= kDeepestPlainProduct && operands.depth->range.max >= kLeastRun &&
         operands.columns->range.max >= kLeastColumns && operands.rows->range.max >= kLeastRows;
}

Expr root_as_power_of_two(const Expr& square) {
  constexpr int64_t kFractionBits = 23;
  const Expr exponent = apply(Op::shift_right, {bitcast(DType::int32, square), kFractionBits});
  return bitcast(kFloat, apply(Op::shift_left, {apply(Op::shift_right, {exponent + 128, 1}), kFractionBits}));
}

ScaledLayout::ScaledLayout(const Operands& operands, int64_t of_width)
    : steps(ceil_div(operands.whole_depth(), kStepsOfPairs)->integer * kStepsOfPairs),
      width(of_width),
      panels(ceil_div(operands.columns, width)->integer),
      limits(ceil_div(steps, width)->integer * width),
      columns(limits + width),
      first_panel(columns + kTables * panels * width) {}

ScaledRows::ScaledRows(Nest& nest, const Operands& operands)
    : PackedRows(nest, operands),
      nest_(nest),
      operands_(operands),
      layout_(operands, nest.cut.width),
      facts_(nest.for_prepared_rows(capacity() * int64_t{facts} * size_of(kFloat))) {}

Expr ScaledRows::place_of(const Site& block, const Expr& row, Fact fact) const {
  return offset(facts_, int64_t{fact} * capacity()->range.max + row - block.origin, size_of(kFloat));
}

Expr ScaledRows::fact_of(const Site& block, const Expr& row, Fact fact) const {
  return load({fact == is_unsafe ? DType::int32 : kFloat}, place_of(block, row, fact), false);
}

Expr ScaledRows::in_tables(Type type, const Expr& position) const {
  return load(type, offset(nest_.vectorizer->memory_of(1).address, position, size_of(kFloat)), true);
}

Expr ScaledRows::of_columns(const Expr& panel, int64_t table, int64_t vector) const {
  const Type type = nest_.instruction.accumulator;
  return in_tables(
      type, layout_.columns + (ScaledLayout::kTables * panel + table) * layout_.width + vector * type.lanes);
}

// Takes as many rows at a time as a vector has lanes, so that one vector operation judges them all, and they
// are still in the cache when they are scaled.
void ScaledRows::prepare(const Site& block) {
  loop::Builder& b = nest_.b;
  const int lanes = nest_.instruction.accumulator.lanes;
  const Expr sums = b.allocate(kSums * lanes * size_of(kFloat), "sums");
  const Expr factors = b.allocate(lanes * size_of(kFloat), "factors");
  b.loop("group", 0, ceil_div(block.end_row - block.first_row, lanes), [&](const Expr& group) {
    const Expr first = b.let(block.first_row + group * lanes, "first");
    const Lanes rows(lanes, first, max(block.end_row - first, 1));
    b.loop("row", 0, rows.active, [&](const Expr& place) {
      const std::vector<Expr> own = measure_row(block, first + place);
      for (int64_t k = 0; k < kSums; ++k) b.store(offset(sums, k * lanes + place, size_of(kFloat)), own[k]);
    });
    b.store(factors, judge_rows(block, rows, sums));
    b.loop("row", 0, rows.active, [&](const Expr& place) {
      const Expr factor = b.let(load({kFloat}, offset(factors, place, size_of(kFloat)), false), "factor");
      const Expr to = b.let(address_of(block, first + place), "to");
      for_each_levelled(block, first + place, [&](const Expr& value, const Lanes& steps, int64_t) {
        b.store(offset(to, steps.first, size_of(kFloat)), value * factor);
      });
    });
  });
}

// Calls `body` with each vector of a row of A, times the factors for its steps of K. Pairs repeat every six
// steps, and so every three vectors: `body` is also told which of the three it has.
void ScaledRows::for_each_levelled(const Site& block, const Expr& row,
                                   const std::function<void(const Expr&, const Lanes&, int64_t)>& body) {
  loop::Builder& b = nest_.b;
  const Type type = nest_.instruction.accumulator;
  const Expr from = is_one_run() ? source_of(block, row, Indices(operands_.outer_depth.size(), 0))
                                 : b.let(address_of(block, row), "from");
  const auto vector = [&](const Expr& first, const Expr& left, int64_t third) {
    const Lanes steps(type.lanes, first, left);
    const Expr read = left->range.max <= 0
                          ? real(0, type)
                          : load(type, offset(from, first, size_of(kFloat)), false, steps.mask());
    body(b.let(read * in_tables(type, first), "value"), steps, third);
  };
  const int64_t depth = operands_.whole_depth()->integer;
  const int64_t whole = depth / (3 * type.lanes);
  b.loop("vectors", 0, whole, [&](const Expr& three) {
    for (int64_t third = 0; third < 3; ++third) vector((3 * three + third) * type.lanes, type.lanes, third);
  });
  // The tail of the row, padded with up to five zeros to a multiple of six steps.
  for (int64_t first = 3 * whole * type.lanes; first < layout_.steps; first += type.lanes)
    vector(first, depth - first, first / type.lanes % 3);
}

// Four sums over a row of A: of its absolute values, of its squares, of its pairs' products, and one that is
// above 0 if the row has enough significant bits.
std::vector<Expr> ScaledRows::measure_row(const Site& block, const Expr& row) {
  loop::Builder& b = nest_.b;
  const Type type = nest_.instruction.accumulator;
  if (!is_one_run()) pack(block, row);
  std::vector<Expr> sums(9);  // Of three kinds, for each third.
  for (Expr& sum : sums) sum = b.declare(real(0, type), "sum");
  const Expr bits = b.declare(integer(0, {DType::int32, type.lanes}), "bits");
  for_each_levelled(block, row, [&](const Expr& value, const Lanes&, int64_t third) {
    std::vector<int64_t> partners;  // Of the first step of each pair. The other lanes get zeros.
    for (int64_t lane = 0; lane < type.lanes; ++lane) {
      const int64_t step = (third * type.lanes + lane) % kStepsOfPairs;
      partners.push_back(step == 0 || (step == 4 && nest_.instruction.pairs == 2) ? lane + 1
                                                                                  : type.lanes + lane);
    }
    b.assign(sums[third], sums[third] + apply(Op::abs, {value}));
    b.assign(sums[3 + third], fma(value, value, sums[3 + third]));
    if (nest_.instruction.pairs > 0)
      b.assign(sums[6 + third], fma(value, shuffle(value, real(0, type), partners), sums[6 + third]));
    b.assign(bits, apply(Op::bit_or, {bits, bitcast(DType::int32, value)}));
  });
  const auto all = [&](size_t first) { return sums[first] + sums[first + 1] + sums[first + 2]; };
  // A trial's weights are random, so the mask's sign bit is cleared: it could mark every row as unsafe.
  const Expr needed = apply(
      Op::bit_and, {bits, apply(Op::bit_and, {in_tables({DType::int32}, layout_.limits + 1), INT32_MAX})});
  return sums_of_lanes(b, {all(0), all(3), all(6), cast(kFloat, needed)});
}

// Stores the Facts of a vector of rows, given their `sums`. Returns the factor that scales each row.
Expr ScaledRows::judge_rows(const Site& block, const Lanes& rows, const Expr& sums) {
  loop::Builder& b = nest_.b;
  const Type type = nest_.instruction.accumulator;
  const auto sum = [&](int64_t k) {
    return b.let(load(type, offset(sums, k * type.lanes, size_of(kFloat)), false, rows.mask()));
  };
  const Expr size = sum(0);
  const Expr squares = sum(1);
  const Expr least_spread = in_tables({kFloat}, layout_.limits);
  // size * size / squares is the number of elements that the row's size is spread over.
  const Expr is_spread =
      b.let(squares > real(std::ldexp(1, kLeastExponent)) && squares < real(std::ldexp(1, kMostExponent)) &&
            size * size >= least_spread * squares && sum(3) > 0);
  const Expr is_zero = b.let(equal(size, 0) && least_spread < real(INFINITY));
  const Expr mean_square = squares * real(1.0 / static_cast<double>(operands_.whole_depth()->integer));
  const Expr root = b.let(select(is_spread, root_as_power_of_two(mean_square), real(1)), "root");
  Expr factor = b.let(real(1) / root, "factor");
  const auto keep = [&](Fact fact, const Expr& value) {
    b.store(place_of(block, rows.first, fact), value, rows.mask());
  };
  keep(start_of_pairs, -sum(2) * factor * factor);
  keep(scale, select(is_zero, real(0), root));
  keep(is_unsafe, cast(DType::int32, !(is_spread || is_zero)));
  return factor;
}

}  // namespace hone
