#include "compiler/schedules/gemm/partial_sums.h"

namespace hone {
namespace {

// So many roundings of a float16 sum come to about 0.1% of it.
constexpr int64_t kFloat16Steps = 32;

// The inputs that Arithmetic::byte_blocks adds.
constexpr int64_t kScalesOfA = 2;
constexpr int64_t kScalesOfB = 3;
constexpr int64_t kStarts = 4;

}  // namespace

int64_t steps_of_partial_sums(const Instruction& instruction) {
  return instruction.word == Word::float16s ? kFloat16Steps : instruction.block;
}

PartialSums::PartialSums(Nest& nest, const Operands& operands)
    : nest_(nest),
      operands_(operands),
      narrow_(nest.instruction),
      waiting_(nest.local(nest.cut.tiling.height() * nest.cut.width * size_of(DType::float32))) {
  narrow_.accumulator.dtype = DType::int32;
}

void PartialSums::multiply(const Site& site, RegisterTile& tile, const Steps& steps) {
  const int64_t size = steps_of_partial_sums(narrow_);
  tile.store(waiting_, nest_.cut.width);
  nest_.b.loop("block", 0, ceil_div(steps.count, size), [&](const Expr& block) {
    const Expr first = block * size;
    if (narrow_.block == 0)
      return add_float16_block(site, tile, steps.part(first, min(steps.count - first, size)));
    add_scaled_block(site, tile, steps.part(first, size), nest_.b.let(site.run.start / size + block));
  });
  tile.reload(waiting_, nest_.cut.width);
}

void PartialSums::add_scaled_block(const Site& site, RegisterTile& tile, const Steps& steps,
                                   const Expr& block) {
  loop::Builder& b = nest_.b;
  const auto of_columns = [&](int64_t input, DType dtype) {
    std::vector<Expr> vectors;
    for (int64_t vector = 0; vector < nest_.vectors_in(site); ++vector) {
      const Lanes lanes = nest_.lanes_of(site, vector);
      vectors.push_back(b.let(nest_.vectorizer->value(element(input, dtype, {block, lanes.index()}), lanes)));
    }
    return vectors;
  };
  RegisterTile partial(b, narrow_, site.height, nest_.vectors_in(site));
  const std::vector<Expr> starts = of_columns(kStarts, DType::int32);
  partial.update([&](int64_t /*row*/, int64_t vector) { return starts[vector]; });
  partial.multiply(steps);

  const std::vector<Expr> of_b = of_columns(kScalesOfB, DType::float32);
  Expr of_a;
  tile.update_stored(waiting_, nest_.cut.width, [&](int64_t row, int64_t vector, const Expr& old) {
    if (vector == 0) {
      const Indices at = operands_.a_at(site.batch, site.row_at(row), {}, block);
      of_a =
          b.let(broadcast(nest_.vectorizer->value(element(kScalesOfA, DType::float32, at)), old->type.lanes));
    }
    return fma(cast(DType::float32, partial.at(row, vector)) * of_b[vector], of_a, old);
  });
}

void PartialSums::add_float16_block(const Site& site, RegisterTile& tile, const Steps& steps) {
  RegisterTile partial(nest_.b, narrow_, site.height, nest_.vectors_in(site));
  partial.multiply(steps);
  std::vector<int64_t> even;
  std::vector<int64_t> odd;
  for (int lane = 0; lane < 2 * narrow_.accumulator.lanes; ++lane)
    (lane % 2 == 0 ? even : odd).push_back(lane);
  tile.update_stored(waiting_, nest_.cut.width, [&](int64_t row, int64_t vector, const Expr& old) {
    const Expr both = cast(DType::float32, reinterpret(DType::float16, partial.at(row, vector)));
    return old + (shuffle(both, both, even) + shuffle(both, both, odd));
  });
}

}  // namespace hone
