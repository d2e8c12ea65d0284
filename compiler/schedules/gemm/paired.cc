#include "compiler/schedules/gemm/paired.h"

#include <cmath>

#include "compiler/schedules/vector/long_sum.h"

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

// The sums of the lanes of four vectors. Each step adds the halves of two vectors, and makes one of them.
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
  for (int64_t lane = 0; lane < 4; ++lane) sums.push_back(b.let(slice_lanes(vectors[0], lane, 1)));
  return sums;
}

}  // namespace

bool suits_pairs(const Task& task, const Target& target) {
  if (target.architecture != Architecture::x86_64 || arithmetic_of(task.anchor) != op::Arithmetic::plain ||
      task.inputs[0].type.dtype != kFloat || !is_prepacked(task))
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

PairedProducts::PairedProducts(Nest& nest, const Operands& operands, PackedRows& rows,
                               const PairedHeader& header)
    : nest_(nest),
      operands_(operands),
      rows_(rows),
      header_(header),
      facts_(nest.for_prepared_rows(nest.prepared_rows() * int64_t{facts} * size_of(kFloat))) {}

Expr PairedProducts::place_of(const Site& block, const Expr& row, Fact fact) const {
  return offset(facts_, (row - block.origin) * int64_t{facts} + int64_t{fact}, size_of(kFloat));
}

Expr PairedProducts::fact_of(const Site& site, int64_t row, Fact fact) const {
  return load({fact == is_unsafe ? DType::int32 : kFloat}, place_of(site, site.row_at(row), fact), false);
}

Expr PairedProducts::in_header(Type type, const Expr& position) const {
  return load(type, offset(nest_.vectorizer->memory_of(1).address, position, size_of(kFloat)), true);
}

Expr PairedProducts::of_columns(const Site& site, int64_t which, int64_t vector) const {
  const Type type = nest_.instruction.accumulator;
  return in_header(type, header_.columns + (2 * site.panel + which) * nest_.cut.width + vector * type.lanes);
}

Expr PairedProducts::is_plain(const Site& site) const {
  Expr any = fact_of(site, 0, is_unsafe);
  for (int64_t row = 1; row < site.height; ++row)
    any = apply(Op::bit_or, {any, fact_of(site, row, is_unsafe)});
  return any > 0;
}

void PairedProducts::prepare(const Site& block) {
  nest_.b.loop("row", block.first_row, block.end_row, [&](const Expr& row) { prepare_row(block, row); });
}

void PairedProducts::prepare_row(const Site& block, const Expr& row) {
  loop::Builder& b = nest_.b;
  const Type type = nest_.instruction.accumulator;
  const int64_t depth = operands_.whole_depth()->integer;
  const int64_t six = nest_.instruction.steps_together();
  const Expr to = b.let(rows_.address_of(block, row), "to");
  const bool is_one_run = element_count(operands_.outer_depth).is(1);
  if (!is_one_run) rows_.pack(block, row);
  const Expr from = is_one_run ? rows_.source_of(block, row, Indices(operands_.outer_depth.size(), 0)) : to;

  // Three vectors hold a whole number of sixes, so each has a pattern of pairs and accumulators of its own.
  struct Sums {
    Expr sizes;
    Expr squares;
    Expr pairs;
  };
  std::vector<Sums> sums(3);
  for (Sums& own : sums)
    own = {b.declare(real(0, type), "sizes"), b.declare(real(0, type), "squares"),
           b.declare(real(0, type), "pairs")};
  const Expr bits = b.declare(integer(0, {DType::int32, type.lanes}), "bits");
  const auto for_each_third = [&](const std::function<void(const Lanes&, int64_t)>& body) {
    for_each_vector(b, nest_.extents.steps, {type.lanes, 3}, [&](const std::vector<Lanes>& group) {
      for (int64_t third = 0; third < std::ssize(group); ++third) body(group[third], third);
    });
  };
  for_each_third([&](const Lanes& lanes, int64_t third) {
    // Up to five steps of zeros fill the last six.
    const Lanes inside(type.lanes, lanes.first, depth - lanes.first);
    const Expr read = inside.active->range.max <= 0
                          ? real(0, type)
                          : load(type, offset(from, lanes.first, size_of(kFloat)), false, inside.mask());
    const Expr value = b.let(read * in_header(type, lanes.first), "value");
    b.store(offset(to, lanes.first, size_of(kFloat)), value);
    std::vector<int64_t> partners;  // Of the first step of each pair. The other lanes get zeros.
    for (int64_t lane = 0; lane < type.lanes; ++lane) {
      const int64_t step = (third * type.lanes + lane) % six;
      partners.push_back(step == 0 || step == 4 ? lane + 1 : type.lanes + lane);
    }
    const Sums& own = sums[third];
    b.assign(own.sizes, own.sizes + apply(Op::abs, {value}));
    b.assign(own.squares, fma(value, value, own.squares));
    b.assign(own.pairs, fma(value, shuffle(value, real(0, type), partners), own.pairs));
    b.assign(bits, apply(Op::bit_or, {bits, bitcast(DType::int32, value)}));
  });

  const auto all = [&](Expr Sums::* which) { return sums[0].*which + sums[1].*which + sums[2].*which; };
  const Expr low_bits = apply(Op::bit_and, {bits, in_header({DType::int32}, header_.limits + 1)});
  const std::vector<Expr> totals =
      sums_of_lanes(b, {all(&Sums::sizes), all(&Sums::squares), all(&Sums::pairs), cast(kFloat, low_bits)});
  const Expr& size = totals[0];
  const Expr& squares = totals[1];
  const Expr least_spread = in_header({kFloat}, header_.limits);
  // size * size / squares is the number of elements that the row's size is spread over.
  const Expr is_spread =
      b.let(squares > real(std::ldexp(1, kLeastExponent)) && squares < real(std::ldexp(1, kMostExponent)) &&
            size * size >= least_spread * squares && totals[3] > 0);
  const Expr is_zero = b.let(equal(size, 0) && least_spread < real(INFINITY));
  const Expr root =
      b.let(select(is_spread, root_as_power_of_two(squares * real(1.0 / depth)), real(1)), "root");
  const Expr inverse =
      b.let(bitcast(kFloat, integer(254 << 23, {DType::int32}) - bitcast(DType::int32, root)));
  b.store(place_of(block, row, start_of_sums), -totals[2] * inverse * inverse);
  b.store(place_of(block, row, scale), select(is_zero, real(0), root));
  b.store(place_of(block, row, is_unsafe), cast(DType::int32, !(is_spread || is_zero)));
  for_each_third([&](const Lanes& lanes, int64_t) {
    const Expr place = offset(to, lanes.first, size_of(kFloat));
    b.store(place, load(type, place, false) * inverse);
  });
}

void PairedProducts::start(const Site& site, RegisterTile& tile) {
  nest_.b.when(!is_plain(site), [&] {
    tile.update([&](int64_t row, int64_t vector) {
      return of_columns(site, 0, vector) + fact_of(site, row, start_of_sums);
    });
  });
}

void PairedProducts::multiply(const Site& site, RegisterTile& tile, const Steps& steps) {
  // The plain sum takes the weights at their own size, so that it overflows no sooner than it must.
  Steps plain = steps;
  plain.unroll = 2;
  plain.b = [&](int64_t vector, const Expr& step) {
    return steps.b(vector, step) * of_columns(site, 1, vector);
  };
  nest_.b.when(!is_plain(site), [&] { tile.multiply_in_pairs(steps); }, [&] { tile.multiply(plain); });
}

void PairedProducts::finish(const Site& site, RegisterTile& tile) {
  const Expr plain = nest_.b.let(is_plain(site));
  std::vector<Expr> columns;
  for (int64_t vector = 0; vector < nest_.vectors_in(site); ++vector)
    columns.push_back(nest_.b.let(select(plain, real(1), of_columns(site, 1, vector))));
  // Adding zero turns the -0 of a row or column of zeros into the +0 of a plain sum.
  tile.update([&](int64_t row, int64_t vector) {
    return fma(tile.at(row, vector) * columns[vector], fact_of(site, row, scale), real(0));
  });
}

}  // namespace hone
