#include "compiler/schedules/gemm/operands.h"

#include <algorithm>

#include "compiler/expr/rewrite.h"
#include "compiler/schedules/vector/long_sum.h"

namespace hone {
namespace {

Layout channels_last(const Shape& shape) { return dense_layout(shape, channels_last_order(shape.size())); }

// Makes each element of K a run of its own.
void split_runs(GemmView& view) {
  view.outer_depth.push_back(view.depth);
  view.depth = 1;
  view.a_at = [inner = view.a_at](const Expr& batch, const Expr& row, const Indices& outer, const Expr&) {
    return inner(batch, row, {outer.begin(), outer.end() - 1}, outer.back());
  };
  view.b_at = [inner = view.b_at](const Expr& batch, const Indices& outer, const Expr&, const Expr& column) {
    return inner(batch, {outer.begin(), outer.end() - 1}, outer.back(), column);
  };
}

// Whether each run of A starts at a multiple of `group` elements.
bool starts_at_words(const GemmView& view, const Layout& layout, int64_t group) {
  const auto any = [](const std::string& name, const Expr& extent) {
    return extent.is(1) ? 0 : variable(name, {}, {0, extent->range.max - 1});
  };
  Indices outer;
  for (const Expr& extent : view.outer_depth)
    outer.push_back(any("outer" + std::to_string(outer.size()), extent));
  return (position_of(layout, view.a_at(any("batch", view.batches), any("row", view.rows), outer, 0)) % group)
      .is(0);
}

// A matrix-multiply instruction needs two rows of A, and eight bytes of each.
bool suits_matrices(const Task& task, int64_t elements) {
  if (!is_prepacked(task)) return false;
  const GemmView view = task.kind == Kind::matmul ? view_of_matmul(task, false)
                                                  : view_of_conv(task, channels_last(padded_shape(task)));
  return view.rows->range.max > 1 && view.depth->range.max >= elements;
}

// A float past the end of a run could be NaN, so runs must be whole steps.
Word word_for_bfloats(const Task& task, const Target& target) {
  const Shape& depth = task.definition.stages[0].reduce_shape;
  return target.has_bf16_matrices && (depth[0] % 4).is(0) && suits_matrices(task, 4) &&
                 element_count(depth)->range.max <= kDeepestPlainProduct
             ? Word::bfloat_matrices
             : Word::bfloats;
}

Word word_for(const Task& task, const Target& target) {
  const op::Arithmetic arithmetic = arithmetic_of(task.anchor);
  if (arithmetic == op::Arithmetic::bfloat16) return word_for_bfloats(task, target);
  if (arithmetic == op::Arithmetic::float16) return Word::float16s;
  if (arithmetic == op::Arithmetic::byte_blocks)
    return target.byte_dot == ByteDot::mixed ? Word::bytes : Word::halves;
  if (target.byte_dot == ByteDot::none || target.byte_dot == ByteDot::saturating ||
      task.inputs[0].type.dtype != DType::uint8 || task.inputs[1].type.dtype != DType::int8)
    return Word::halves;
  if (target.byte_dot == ByteDot::unsigned_only) return Word::unsigned_bytes;
  return target.has_byte_matrices && suits_matrices(task, 8) ? Word::byte_matrices : Word::bytes;
}

Instruction instruction_for(const Task& task, const Target& target, bool byte_pairs) {
  const op::Arithmetic arithmetic = arithmetic_of(task.anchor);
  const Stage& sum = task.definition.stages[0];
  const Type accumulator{sum.type.dtype, static_cast<int>(target.vector_bytes / size_of(sum.type.dtype))};
  Instruction own{
      .accumulator = accumulator, .element = accumulator.dtype, .registers = target.vector_registers};
  if (arithmetic == op::Arithmetic::plain || has_narrow_weights(arithmetic)) return own;
  own.word = byte_pairs ? Word::byte_pairs : word_for(task, target);
  own.element = narrow_type_of(arithmetic).value_or(own.word == Word::halves ? DType::int16 : DType::uint8);
  own.depth = 4 * own.rows_together() / size_of(own.element);
  if (own.word == Word::halves || byte_pairs) own.registers -= target.halves_dot_registers;
  if (arithmetic == op::Arithmetic::byte_blocks)
    own.block = (sum.reduce_shape[0] / task.inputs[2].type.shape.back())->integer / own.depth;
  return own;
}

// The convolution with its input channels rounded up to a multiple of `group`. The added channels have zero
// weights.
Task with_whole_words(Task conv, int64_t group) {
  for (Operand& operand : std::span(conv.inputs).first(2))
    operand.type.shape[1] = ceil_div(operand.type.shape[1], group) * group;
  conv.definition = define(conv.anchor, {conv.inputs[0].type, conv.inputs[1].type});
  return conv;
}

// The layout for a copy of a matmul's operand, with K innermost.
Layout along_k(const Task& task, int64_t operand, DType dtype, const Target& target) {
  const auto& matmul = std::get<op::MatMul>(task.anchor);
  Shape room = task.inputs[operand].type.shape;
  AxisOrder order = row_major_order(room.size());
  if (operand == 0 ? matmul.transpose_a : !matmul.transpose_b)
    std::swap(order[order.size() - 2], order.back());
  room[order.back()] = in_odd_lines(room[order.back()], dtype, target);
  return dense_layout(room, order);
}

}  // namespace

bool is_prepacked(const Task& task, int64_t operand) {
  return task.inputs[operand].constant && static_extents(task.inputs[operand].type.shape);
}

bool can_fold_pad(const Task& task, const Target& target, bool byte_pairs) {
  const Operand& data = task.inputs[0];
  if (task.kind != Kind::conv || !data.layout.strides[1].is(1) || padded_shape(task) == data.type.shape)
    return false;
  const Instruction instruction = instruction_for(task, target, byte_pairs);
  const Expr& channels = task.inputs[1].type.shape[1];
  return channels->range.min > 1 && (channels % instruction.depth).is(0) &&
         instruction.element == data.type.dtype && !(instruction.word && target.needs_aligned_words);
}

Operands::Operands(const Task& task, const Target& target, const OperandSchedule& schedule)
    : instruction(instruction_for(task, target, schedule.byte_pairs)),
      parts(schedule.strassen ? 2 : 1),
      folds_pad(schedule.fold_pad) {
  instruction.pairs = schedule.pairs;
  instruction.in_tiles = schedule.tiles;
  const bool is_conv = task.kind == Kind::conv;
  const bool is_dot = instruction.word.has_value();
  const Operand& source = task.inputs[schedule.transposed ? 1 : 0];
  shape_of_a = is_conv ? padded_shape(task) : source.type.shape;
  layout_of_a = source.layout;
  Shape apart = shape_of_a;  // As if the pixels had gaps between them, so that each tap is a run of its own.
  if (folds_pad) apart[1] = apart[1] + 1;
  GemmView& view = *this;
  view = is_conv ? view_of_conv(task, folds_pad ? channels_last(apart) : layout_of_a)
                 : view_of_matmul(task, schedule.transposed);

  // A target that needs aligned words cannot read A in place, as no operand is sure to be word-aligned.
  const bool has_words = stride_along_k().is(1) && !target.needs_aligned_words &&
                         ((depth % instruction.depth).is(0) || (schedule.tiles && !is_conv)) &&
                         (instruction.rows_together() == 1 || source.type.dtype == instruction.element);
  is_staged = (shape_of_a != source.type.shape && !folds_pad) || (is_dot ? !has_words : schedule.pack_a);
  dtype_of_a = is_staged ? instruction.element : source.type.dtype;
  if (is_staged && !is_conv) layout_of_a = along_k(task, a_input, dtype_of_a, target);
  if (is_staged && is_conv) {
    const bool widens = is_dot && target.needs_aligned_words && batches.is(1) && is_prepacked(task);
    const Task staged = widens ? with_whole_words(task, instruction.depth) : task;
    const bool by_planes = !is_dot && source.layout.strides.back().is(1) && !source.layout.strides[1].is(0);
    shape_of_a = padded_shape(staged);
    layout_of_a = by_planes ? dense_layout(shape_of_a) : channels_last(shape_of_a);
    view = view_of_conv(staged, layout_of_a);
    if (is_dot && !stride_along_k().is(1)) split_runs(view);
  }
  const bool must_pack =
      instruction.rows_together() > 1 || dtype_of_a != instruction.element ||
      (target.needs_aligned_words && !starts_at_words(view, layout_of_a, instruction.depth));
  // A matrix tile (matrix_tiles.h) loads whole passes of K from evenly spaced rows, and must not read past
  // the end of A. If A does not allow that, its rows are packed.
  const bool lacks_tiles =
      schedule.tiles &&
      !(rows.as_integer() && element_count(outer_depth).is(1) && !folds_pad &&
        (depth % (instruction.depth * instruction.steps_together())).is(0) && stride_of_rows());
  packs_rows =
      schedule.pairs > 0 || schedule.strassen || lacks_tiles || (is_dot && (must_pack || schedule.pack_a));
}

GemmExtents Operands::extents() const {
  if (parts > 1) {
    const Expr steps = ceil_div(whole_depth(), kStepsOfPairs) * (kStepsOfPairs / 2);
    return {.batches = 1,
            .rows = ceil_div(rows, 2),
            .columns = columns / 2,
            .steps = steps,
            .planes_in_group = 7};
  }
  GemmExtents own{batches, ceil_div(rows, instruction.rows_together()), columns, outer_depth, run_steps()};
  if (!packs_rows) return own;
  own.steps = ceil_div(own.all_steps(), instruction.steps_together()) * instruction.steps_together();
  own.runs = {};
  return own;
}

std::optional<Expr> Operands::stride_of_rows() const {
  const Expr row = variable("row", {}, {0, std::max<int64_t>(rows->range.max - 1, 0)});
  if (row.is(0)) return 0;
  return stride_along(position_of(layout_of_a, a_at(0, row, Indices(outer_depth.size(), 0), 0)), row);
}

Expr Operands::stride_along_k() const {
  if (depth.is(1)) return 1;
  const Indices corner(outer_depth.size(), 0);
  return position_of(layout_of_a, a_at(0, 0, corner, 1)) - position_of(layout_of_a, a_at(0, 0, corner, 0));
}

}  // namespace hone
