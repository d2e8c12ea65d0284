#include "compiler/schedules/gemm/blocks/rows.h"

#include "compiler/graph/block_weights.h"

namespace hone {
namespace {

// Adding kRounder to a small float32 rounds it to an integer, which is then the sum's bits minus
// kRounderBits, the bits of kRounder.
constexpr int32_t kRounderBits = 0x4b400000;
constexpr double kRounder = 0x1.8p23;

// The permutation that puts a group of A in the order in which the weights are decoded (see form.h). With
// 4-bit codes and byte operands, it starts 0 2 4 6 1 3 5 7.
std::vector<int64_t> order_of_fields(const BlockForm& form) {
  std::vector<int64_t> order;
  const int64_t fields = form.fields_in_word();
  const int64_t elements = form.elements_in_field();
  for (int64_t place = 0; place < form.op.group(); ++place) {
    const int64_t field = place / elements;
    order.push_back((field / fields * elements + place % elements) * fields + field % fields);
  }
  return order;
}

}  // namespace

GroupedRows::GroupedRows(Nest& nest, const BlockForm& form)
    : nest_(nest),
      form_(form),
      operand_bytes_(kWordBytes * form.instruction.of_a().lanes),
      row_bytes_(in_odd_lines(form.groups() * form.operands_in_record() * operand_bytes_, DType::uint8,
                              nest.target)),
      rows_(nest.for_prepared_rows(nest.prepared_rows() * row_bytes_)) {}

SourceOfA::Row GroupedRows::row(const Site& site, const Expr& row) {
  return {.base = rows_,
          .bytes =
              (row - site.origin) * row_bytes_ + site.run.first * form_.operands_in_record() * operand_bytes_,
          .step_bytes = operand_bytes_};
}

void GroupedRows::prepare(const Site& block) {
  loop::Builder& b = nest_.b;
  const int64_t together = form_.instruction.rows_together();
  const int64_t size = form_.op.group();
  b.loop("row", block.first_row, block.end_row, [&](const Expr& row) {
    for (int64_t place = 0; place < together; ++place) {
      // With an odd number of rows, the last pair repeats the last row.
      const Expr own = b.let(together == 1 ? row : min(row * together + place, form_.rows - 1), "own");
      b.loop("group", 0, form_.groups(), [&](const Expr& group) {
        const Lanes lanes(static_cast<int>(size), group * size, size);
        const Expr values = b.let(nest_.vectorizer->value(
            element(0, DType::float32, form_.result_at(0, own, lanes.index())), lanes));
        const Expr record = offset(
            rows_, (row - block.origin) * row_bytes_ + group * form_.operands_in_record() * operand_bytes_,
            1);
        if (!form_.op.rounds_data) return b.store(record, values);
        round_group(values, b.let(record, "record"), place);
      });
    }
  });
}

// Quantises one group of A, and stores its codes, its scale and the correction for the weights' zero point.
// The largest magnitude is found on the floats' bits: as integers they keep their order and NaN is the
// largest, so a NaN in A reaches the row's results.
void GroupedRows::round_group(const Expr& values, const Expr& record, int64_t place) {
  loop::Builder& b = nest_.b;
  const Expr magnitudes = apply(Op::bit_and, {bitcast(DType::int32, values), INT32_MAX});
  const Expr largest = join_lanes(magnitudes, [](const Expr& x, const Expr& y) { return max(x, y); });
  const Expr peak = b.let(max(bitcast(DType::float32, largest), real(kLeastGroupPeak)), "peak");
  const Expr codes = b.let(
      bitcast(DType::int32, values * (real(kLargestCode) / peak) + real(kRounder)) - kRounderBits, "codes");
  const Expr narrow = b.let(cast(form_.instruction.element, codes));
  const Expr ordered = b.let(shuffle(narrow, narrow, order_of_fields(form_)));

  const int together = static_cast<int>(form_.instruction.rows_together());
  const auto store = [&](int64_t operand, const Expr& value) {
    b.store(offset(record, operand * operand_bytes_ + place * operand_bytes_ / together, 1), value);
  };
  const int64_t length = together == 1 ? form_.op.group() : form_.op.group() / form_.operands_in_group();
  for (int64_t first = 0; first < form_.op.group(); first += length)
    store(first / length, slice_lanes(ordered, first, length));

  const Expr step = b.let(peak * real(1 / kLargestCode), "step");
  const Expr sum = cast(DType::float32, join_lanes(codes, std::plus<Expr>()));
  const auto zero = static_cast<double>(form_.op.has_zeros ? 1 : form_.fixed_zero());
  store(form_.operands_in_group(), broadcast(step, together));
  store(form_.operands_in_group() + 1, broadcast(sum * real(-zero) * step, together));
}

}  // namespace hone
