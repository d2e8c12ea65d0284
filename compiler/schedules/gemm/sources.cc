#include "compiler/schedules/gemm/sources.h"

#include <numeric>

#include "compiler/schedules/gemm/staging.h"
#include "compiler/schedules/vector/stage_loops.h"

namespace hone {
namespace {

// Interleaves two rows of A, 8 bytes at a time.
void interleave_rows(loop::Builder& b, const Expr& upper, const Expr& lower, const Expr& to,
                     const Expr& words) {
  const auto copy = [&](const Expr& first, int count) {
    const auto read = [&](const Expr& row) {
      return b.let(load({DType::uint8, 8 * count}, offset(row, first, 8), true));
    };
    const Expr x = read(upper);
    const Expr y = read(lower);
    for (int64_t word = 0; word < count; ++word) {
      std::vector<int64_t> order(16);
      std::iota(order.begin(), order.begin() + 8, 8 * word);
      std::iota(order.begin() + 8, order.end(), 8 * (count + word));
      b.store(offset(to, first + word, 16), shuffle(x, y, std::move(order)));
    }
  };
  b.unrolled("words", words / 2, 4, [&](const Expr& pair, int64_t) { copy(2 * pair, 2); });
  b.when(words % 2 > 0, [&] { copy(words - 1, 1); });
}

}  // namespace

PaddedImage::PaddedImage(Nest& nest, const Expr& channels)
    : nest_(nest),
      channels_(channels),
      padding_(nest.local(channels * size_of(nest.task.inputs[0].type.dtype))) {}

void PaddedImage::start_phase() {
  const DType dtype = nest_.task.inputs[0].type.dtype;
  const Type vector{dtype, static_cast<int>(nest_.target.vector_bytes / size_of(dtype))};
  nest_.b.loop("padding", 0, ceil_div(channels_, vector.lanes), [&](const Expr& k) {
    nest_.b.store(offset(padding_, k * vector.lanes, size_of(dtype)),
                  integer(std::get<op::Conv>(nest_.task.anchor).padding, vector));
  });
}

SourceOfA::Row PaddedImage::pixel(Indices indices) const {
  const TensorType& type = nest_.task.inputs[0].type;
  const auto& conv = std::get<op::Conv>(nest_.task.anchor);
  const Memory& data = nest_.vectorizer->memory_of(0);
  Expr inside = boolean(true);
  for (size_t axis = 2; axis < indices.size(); ++axis) {
    indices[axis] = indices[axis] - conv.window.pads_before[axis - 2];
    inside = inside && indices[axis] >= 0 && indices[axis] < type.shape[axis];
  }
  const Expr address = offset(data.address, position_of(data.layout, indices), size_of(type.dtype));
  return {select(inside, address, padding_), 0, nest_.instruction.step_bytes(), true,
          conv.padding == 0 ? !inside : boolean(false)};
}

RowsInPlace::RowsInPlace(Nest& nest, const Operands& operands) : nest_(nest), operands_(operands) {
  if (operands.is_staged) staged_ = stage_a(nest, operands);
  if (operands.folds_pad) image_.emplace(nest, operands.depth);
}

void RowsInPlace::start_phase() {
  if (image_) image_->start_phase();
}

SourceOfA::Row RowsInPlace::at(const Expr& batch, const Expr& row, const Stretch& run) const {
  const int64_t depth = operands_.instruction.depth;
  const Indices indices = operands_.a_at(batch, row, run.run, run.first * depth);
  if (image_) return image_->pixel(indices);
  const int64_t bytes = size_of(operands_.dtype_of_a);
  return {staged_.defined() ? staged_ : nest_.vectorizer->memory_of(operands_.a_input).address,
          position_of(operands_.layout_of_a, indices) * bytes,
          operands_.stride_along_k() * depth * bytes,
          true,
          boolean(false),
          operands_.instruction.in_tiles ? operands_.stride_of_rows().value_or(0) * bytes : Expr()};
}

PackedRows::PackedRows(Nest& nest, const Operands& operands)
    : nest_(nest),
      operands_(operands),
      source_(nest, operands),
      step_bytes_(nest.instruction.step_bytes() * nest.instruction.rows_together()) {
  const Expr bytes = nest.extents.steps * operands.parts * step_bytes_;
  constexpr int64_t kShortRow = 64;
  row_bytes_ =
      bytes->range.max < kShortRow ? bytes->range.max : in_odd_lines(bytes, DType::uint8, nest.target);
  // The last tile of a dynamic number of rows reads some that are not there.
  const int64_t spare = nest.instruction.in_tiles ? nest.cut.tiling.height() : 0;
  rows_ = nest.for_prepared_rows((capacity() + spare) * row_bytes_);
}

Expr PackedRows::address_of(const Site& block, const Expr& row) const {
  return offset(rows_, (row - block.origin) * row_bytes_, 1);
}

SourceOfA::Row PackedRows::row(const Site& site, const Expr& row) {
  return {.base = rows_,
          .bytes = (row - site.origin) * row_bytes_ + site.run.first * step_bytes_,
          .step_bytes = step_bytes_,
          .stride = row_bytes_};
}

Expr PackedRows::source_of(const Site& block, const Expr& row, const Indices& run) {
  const Row source = source_.at(block.batch, row, {run, 0});
  return nest_.b.let(offset(source.base, source.bytes, 1), "from");
}

void PackedRows::prepare(const Site& block) {
  nest_.b.loop("row", block.first_row, block.end_row, [&](const Expr& row) { pack(block, row); });
}

void PackedRows::pack(const Site& block, const Expr& row) {
  // Past the row's end the weights are zero, but a float there could be NaN.
  const Expr bytes = nest_.extents.steps * step_bytes_;
  if (nest_.instruction.in_tiles && is_float(nest_.instruction.element) &&
      bytes != operands_.whole_depth() * size_of(nest_.instruction.element)) {
    nest_.b.store(offset(address_of(block, row), bytes - loop::kTileRowBytes, 1),
                  integer(0, {DType::uint8, loop::kTileRowBytes}));
  }
  for_each_index(nest_.b, operands_.outer_depth, [&](const Indices& run) {
    const Expr before = flatten(run, operands_.outer_depth) * operands_.run_steps();
    const Expr to = nest_.b.let(offset(address_of(block, row), before * step_bytes_, 1), "to");
    if (nest_.instruction.rows_together() == 1)
      return copy_run(nest_, operands_.dtype_of_a, source_of(block, row, run), 1, to, operands_.depth);
    // Rows are taken in pairs. With an odd count, the last pair repeats the last row.
    const Expr upper = source_of(block, 2 * row, run);
    interleave_rows(nest_.b, upper, source_of(block, min(2 * row + 1, operands_.rows - 1), run), to,
                    operands_.run_steps());
  });
}

}  // namespace hone
