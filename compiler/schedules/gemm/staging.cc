#include "compiler/schedules/gemm/staging.h"

#include <algorithm>
#include <bit>

#include "compiler/schedules/vector/stage_loops.h"

namespace hone {
namespace {

// Covers 0..count-1 with the widest vectors of at most so many lanes, the last of which may overlap the one
// before it. Few targets have masks for narrow elements.
void cover(loop::Builder& b, const Expr& count, int64_t most,
           const std::function<void(const Expr& first, int lanes)>& body) {
  const std::optional<int64_t> fixed = count.as_integer();
  if (fixed == 0) return;
  const auto lanes =
      static_cast<int>(fixed ? std::min<int64_t>(most, std::bit_floor(static_cast<uint64_t>(*fixed))) : most);
  b.unrolled("vector", count / lanes, 2, [&](const Expr& vector, int64_t) { body(vector * lanes, lanes); });
  if (!fixed) return b.loop("rest", count / lanes * lanes, count, [&](const Expr& first) { body(first, 1); });
  if (*fixed % lanes != 0) body(*fixed - lanes, lanes);
}

// Line by line, along a matmul's K or an image's last axis.
void stage_words(Nest& nest, const Operands& operands, const Expr& staged) {
  loop::Builder& b = nest.b;
  const Task& task = nest.task;
  const Operand& source = task.inputs[0];
  const Shape& shape = source.type.shape;
  const int64_t bytes = size_of(nest.instruction.element);
  const Expr operand = b.operand(0);
  const auto copy = [&](const Indices& from, int64_t axis, const Expr& to, const Expr& count) {
    const Expr stride = shape[axis].is(1) ? 1 : source.layout.strides[axis];
    copy_run(nest, source.type.dtype,
             offset(operand, position_of(source.layout, from), size_of(source.type.dtype)), stride, to,
             count);
  };
  const auto* conv = std::get_if<op::Conv>(&task.anchor);
  const int64_t last = std::ssize(shape) - 1;
  const int64_t along = conv == nullptr && std::get<op::MatMul>(task.anchor).transpose_a ? last - 1 : last;
  Shape lines = operands.shape_of_a;
  lines[along] = 1;
  if (conv != nullptr) lines[1] = 1;

  b.share("line", element_count(lines), [&](const Expr& line) {
    Indices at = unflatten(line, lines);
    for (Expr& index : at) index = b.let(index);
    const Expr start = b.let(offset(staged, position_of(operands.layout_of_a, at), bytes), "to");
    if (conv == nullptr) {
      // The other half of an odd row's last word meets a zero, but must not be NaN.
      const DType dtype = nest.instruction.element;
      if (is_float(dtype))
        b.when(shape[along] % 2 > 0,
               [&] { b.store(offset(start, shape[along], bytes), integer(0, {dtype})); });
      return copy(at, along, start, shape[along]);
    }

    const Expr& channels = operands.shape_of_a[1];
    const auto fill = [&](const Expr& first, const Expr& pixels) {
      cover(b, pixels * channels, nest.target.vector_bytes / bytes, [&](const Expr& place, int lanes) {
        b.store(offset(start, first * channels + place, bytes),
                integer(conv->padding, {nest.instruction.element, lanes}));
      });
    };
    Expr inside = boolean(true);
    for (int64_t axis = 2; axis < last; ++axis) {
      at[axis] = at[axis] - conv->window.pads_before[axis - 2];
      inside = inside && at[axis] >= 0 && at[axis] < shape[axis];
    }
    const int64_t before = conv->window.pads_before.back();
    const auto copy_line = [&] {
      fill(0, before);
      fill(before + shape[last], conv->window.pads_after.back());
      if (channels.is(1)) return copy(at, last, offset(start, before, bytes), shape[last]);
      if (source.layout.strides[1].is(1) && source.layout.strides[last] == channels && shape[1] == channels)
        return copy(at, 1, offset(start, before * channels, bytes), shape[last] * channels);
      b.loop("x", 0, shape[last], [&](const Expr& x) {
        at[last] = x;
        copy(at, 1, offset(start, (before + x) * channels, bytes), shape[1]);
      });
    };
    b.when(inside, copy_line, [&] { fill(0, operands.shape_of_a[last]); });
  });
}

void stage_floats(Nest& nest, const Operands& operands, const Expr& staged) {
  const TensorType& type = nest.task.inputs[operands.a_input].type;
  const int lanes = nest.instruction.accumulator.lanes;
  Stage stage =
      map_stage(type.shape, [&](const Indices& i) { return element(operands.a_input, type.dtype, i); });
  int64_t fused = 1;
  if (const auto* conv = std::get_if<op::Conv>(&nest.task.anchor)) {
    op::Pad pad{{0, 0}, {0, 0}};
    pad.before.insert(pad.before.end(), conv->window.pads_before.begin(), conv->window.pads_before.end());
    pad.after.insert(pad.after.end(), conv->window.pads_after.begin(), conv->window.pads_after.end());
    stage = define(pad, {type}).result();
    fused = fusable_axes(nest.task, stage, operands.layout_of_a, lanes);
  }
  emit_stage(nest.b, *nest.vectorizer, stage, {staged, operands.layout_of_a}, {fused, lanes, 2});
}

}  // namespace

Expr stage_a(Nest& nest, const Operands& operands) {
  const Expr bytes = span_of(operands.layout_of_a, operands.shape_of_a) * size_of(operands.dtype_of_a);
  // A step or a vector that starts in the last row may reach past it.
  Expr staged = nest.shared(bytes + nest.target.vector_bytes);
  nest.add_phase([&] { (nest.instruction.word ? stage_words : stage_floats)(nest, operands, staged); });
  return staged;
}

void copy_run(Nest& nest, DType dtype, const Expr& from, const Expr& stride, const Expr& to,
              const Expr& count) {
  const Instruction& instruction = nest.instruction;
  const int64_t bytes = size_of(instruction.element);
  const auto copy = [&](const Expr& first, int lanes) {
    const Expr value = load({dtype, lanes}, offset(from, first * stride, size_of(dtype)), true);
    nest.b.store(offset(to, first, bytes), cast(instruction.element, value));
  };
  if (stride.is(1)) return cover(nest.b, count, nest.target.vector_bytes / bytes, copy);
  nest.b.unrolled("step", count, 4, [&](const Expr& step, int64_t) { copy(step, 1); });
}

}  // namespace hone
