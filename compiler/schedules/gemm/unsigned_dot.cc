#include "compiler/schedules/gemm/unsigned_dot.h"

namespace hone {
namespace {

constexpr int32_t kFourTimes128 = static_cast<int32_t>(0x80808080);
// A shorter run is summed word by word.
constexpr int64_t kWordsForAVector = 4;

Expr sum_in_every_lane(loop::Builder& b, Expr vector) {
  const int64_t lanes = vector->type.lanes;
  for (int64_t step = lanes / 2; step > 0; step /= 2) {
    std::vector<int64_t> rotated(lanes);
    for (int64_t lane = 0; lane < lanes; ++lane) rotated[lane] = (lane + step) % lanes;
    vector = b.let(vector + shuffle(vector, vector, std::move(rotated)));
  }
  return vector;
}

}  // namespace

UnsignedDot::UnsignedDot(Nest& nest, SourceOfA& a)
    : nest_(nest),
      a_(a),
      surpluses_(nest.for_prepared_rows(nest.prepared_rows() * nest.target.vector_bytes)) {}

Expr UnsignedDot::place_of(const Site& block, const Expr& row) const {
  return offset(surpluses_, (row - block.origin) * nest_.instruction.accumulator.lanes, 4);
}

Expr UnsignedDot::surplus_of(const Site& block, const Expr& row) {
  loop::Builder& b = nest_.b;
  const Type type = nest_.instruction.accumulator;
  const Expr sum = b.declare(integer(0, type), "surplus");
  const Expr factors = integer(kFourTimes128, {DType::int32});
  const bool is_short = nest_.extents.steps->range.max < kWordsForAVector;
  Site site = block;
  nest_.for_each_run(nest_.all_of_k(), [&](const Stretch& run) {
    site.run = run;
    const SourceOfA::Row source = a_.row(site, row);
    const Expr start = b.let(offset(source.base, source.bytes, 1), "from");
    if (is_short) {
      return b.unrolled("word", run.steps, kWordsForAVector, [&](const Expr& word, int64_t) {
        b.assign(sum, dot(Word::unsigned_bytes, sum, load({DType::int32}, offset(start, word, 4), false),
                          factors));
      });
    }
    for_each_vector(b, run.steps, {type.lanes, 4}, [&](const std::vector<Lanes>& group) {
      for (const Lanes& lanes : group) {
        b.assign(sum, dot(Word::unsigned_bytes, sum, factors,
                          load(type, offset(start, lanes.first, 4), false, lanes.mask())));
      }
    });
  });
  return is_short ? sum : sum_in_every_lane(b, sum);
}

void UnsignedDot::prepare(const Site& block) {
  const Expr count = nest_.b.let(block.end_row - block.first_row);
  nest_.b.unrolled("row", count, nest_.extents.runs.empty() ? 4 : 1, [&](const Expr& place, int64_t) {
    const Expr row = block.first_row + place;
    nest_.b.store(place_of(block, row), -surplus_of(block, row));
  });
}

void UnsignedDot::start(const Site& site, RegisterTile& tile) {
  tile.update([&](int64_t row, int64_t vector) {
    return vector > 0 ? tile.at(row, 0)
                      : load(nest_.instruction.accumulator, place_of(site, site.row_at(row)), false);
  });
}

}  // namespace hone
