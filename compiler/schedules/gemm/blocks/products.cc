// The microkernel for block-quantised weights. Scales change with each group along K, so every group is
// summed in accumulators of its own, and then scaled into the float32 tile. Where A is quantised too:
//
//   for each group
//     sum   = dot(A's codes, B's codes)                                   in integers
//     tile += (sum * A's scale + correction) * B's scale                  in float32
//
// The correction is -zero * (the sum of A's codes) * A's scale. With A's codes (1, 2), B's codes (9, 7), a
// zero point of 8 and scales of 1, that gives 23 - 8 * 3 = -1, which is 1 * (9 - 8) + 2 * (7 - 8).
// Where A stays float32, the zero point is subtracted as B is decoded, and tile += sum * B's scale.
#include "compiler/schedules/gemm/blocks/products.h"

#include <array>

#include "compiler/graph/block_weights.h"

namespace hone {
namespace {

// Two int16 ones. A dot product with them adds each pair of int16 accumulators into an int32.
constexpr int32_t kOnes = 0x00010001;

}  // namespace

GroupProducts::GroupProducts(Nest& nest, const BlockForm& form, const BlockWeights& weights)
    : nest_(nest),
      form_(form),
      weights_(weights),
      waiting_(nest.local(nest.schedule.tile.rows * nest.cut.width * kWordBytes)) {}

// The decoded weights that one operand of A is multiplied by, one for each accumulator of a row. A matrix
// instruction takes two fields (see form.h) of two columns, so its operands are shuffled together.
std::vector<Expr> GroupProducts::operands_of_b(const Site& site, const Steps& steps, const Expr& group,
                                               int64_t operand) {
  loop::Builder& b = nest_.b;
  const int64_t together = form_.instruction.rows_together();
  const Expr step = (group * form_.operands_in_group() + operand) * together;
  std::vector<Expr> operands;
  for (int64_t vector = 0; vector < nest_.vectors_in(site); ++vector) {
    const Expr field = steps.b(vector, step);
    if (!form_.op.rounds_data) {
      const Expr zero = form_.op.has_zeros ? weights_.of_group(site, kBlockZeros, vector, group)
                                           : real(static_cast<double>(form_.fixed_zero()));
      operands.push_back(b.let(cast(DType::float32, field) - zero));
    } else if (together == 1) {
      operands.push_back(b.let(field));
    } else {
      const Expr first = b.let(field);
      const Expr second = b.let(steps.b(vector, step + 1));
      for (const int64_t column : {0, 2})
        operands.push_back(b.let(shuffle(first, second, {column, column + 4, column + 1, column + 5})));
    }
  }
  return operands;
}

// An unsigned-by-signed dot product takes its unsigned operand first, and that is B.
Expr GroupProducts::add_product(const Expr& sum, const Expr& a, const Expr& b) const {
  const std::optional<Word> word = form_.instruction.word;
  if (!word) return fma(a, b, sum);
  return word == Word::bytes || word == Word::bytes_in_halves ? dot(*word, sum, b, a) : dot(*word, sum, a, b);
}

GroupProducts::Sums GroupProducts::sum_group(const Site& site, const Steps& steps, const Expr& group) {
  loop::Builder& b = nest_.b;
  const Expr zeros = integer(0, form_.instruction.of_b());
  Sums sums(site.height,
            std::vector<Expr>(nest_.vectors_in(site) * form_.instruction.rows_together(), zeros));
  for (int64_t operand = 0; operand < form_.operands_in_group(); ++operand) {
    const std::vector<Expr> of_b = operands_of_b(site, steps, group, operand);
    for (int64_t row = 0; row < site.height; ++row) {
      const Expr a =
          b.let(broadcast(steps.a(row, group * form_.operands_in_record() + operand), form_.lanes()));
      for (size_t k = 0; k < of_b.size(); ++k)
        sums[row][k] = b.let(add_product(sums[row][k], a, of_b[k]), "sum");
    }
  }
  return sums;
}

std::vector<Expr> GroupProducts::of_columns(const Site& site, int64_t input, const Expr& group) {
  std::vector<Expr> values;
  for (int64_t vector = 0; vector < nest_.vectors_in(site); ++vector) {
    const Expr own = nest_.b.let(weights_.of_group(site, input, vector, group));
    if (form_.instruction.rows_together() == 1) values.push_back(own);
    for (int64_t column = 0; form_.instruction.rows_together() > 1 && column < form_.lanes(); column += 2)
      values.push_back(nest_.b.let(shuffle(own, own, {column, column + 1, column, column + 1})));
  }
  return values;
}

void GroupProducts::multiply(const Site& site, RegisterTile& tile, const Steps& steps) {
  loop::Builder& b = nest_.b;
  const int64_t width = nest_.cut.width;
  const bool waits = !form_.fits(site.height * form_.instruction.rows_together(), nest_.vectors_in(site), 2);
  if (waits) tile.store(waiting_, width);
  b.loop("group", 0, steps.count, [&](const Expr& group) {
    weights_.prefetch(site, group);
    const Sums sums = sum_group(site, steps, group);
    const std::vector<Expr> scales = of_columns(site, kBlockScales, group);
    const std::vector<Expr> zeros = form_.op.has_zeros && form_.op.rounds_data
                                        ? of_columns(site, kBlockZeros, group)
                                        : std::vector<Expr>();
    std::array<Expr, 2> of_row;  // A's scale, and the correction for the weights' zero point.
    const auto add_group = [&](int64_t row, int64_t k, const Expr& old) {
      Expr sum = sums[row][k];
      if (!form_.op.rounds_data) return fma(sum, scales[k], old);
      for (int64_t place = 0; k == 0 && place < 2; ++place) {
        const Expr bits =
            steps.a(row, group * form_.operands_in_record() + form_.operands_in_group() + place);
        of_row.at(place) = b.let(broadcast(bitcast(DType::float32, bits), form_.lanes()));
      }
      if (form_.instruction.word == Word::bytes_in_halves)
        sum = dot(Word::halves, integer(0, sum->type), sum, integer(kOnes, sum->type));
      sum = cast(DType::float32, sum);
      if (zeros.empty()) return fma(fma(sum, of_row[0], of_row[1]), scales[k], old);
      const Expr zero = form_.lowering() > 0 ? zeros[k] - form_.lowering() : zeros[k];
      return fma(fma(zero, of_row[1], sum * of_row[0]), scales[k], old);
    };
    // Binding the load of a spilled accumulator to a name keeps it in the loop. Otherwise it would be
    // hoisted, and there are no registers to hold it.
    if (waits)
      return tile.update_stored(waiting_, width, [&](int64_t row, int64_t k, const Expr& old) {
        return add_group(row, k, b.let(old));
      });
    tile.update([&](int64_t row, int64_t k) { return add_group(row, k, tile.at(row, k)); });
  });
  if (waits) tile.reload(waiting_, width);
}

}  // namespace hone
