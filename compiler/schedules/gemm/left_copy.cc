#include "compiler/schedules/gemm/left_copy.h"

#include "compiler/schedules/gemm/product.h"
#include "compiler/schedules/vector/blocks.h"

namespace hone {

std::optional<LeftCopy> padded_copy(const Task& task) {
  const Operand& data = task.inputs[0];
  const Shape shape = padded_shape(task);
  if (shape == data.type.shape) return std::nullopt;
  op::Pad pad{{0, 0}, {0, 0}};
  const op::Window& window = std::get<op::Conv>(task.anchor).window;
  pad.before.insert(pad.before.end(), window.pads_before.begin(), window.pads_before.end());
  pad.after.insert(pad.after.end(), window.pads_after.begin(), window.pads_after.end());
  const bool by_planes = data.layout.strides.back().is(1) && !data.layout.strides[1].is(0);
  return LeftCopy{define(pad, {data.type}).result(),
                  by_planes ? dense_layout(shape) : dense_layout(shape, channels_last_order(shape.size()))};
}

LeftCopy packed_copy(const Task& task, int64_t left, const Target& target) {
  const TensorType& type = task.inputs[left].type;
  const auto& matmul = std::get<op::MatMul>(task.anchor);
  AxisOrder order = row_major_order(type.shape.size());
  if (left == 0 ? matmul.transpose_a : !matmul.transpose_b) std::swap(order[order.size() - 2], order.back());
  Shape room = type.shape;
  room[order.back()] = in_odd_lines(room[order.back()], type.dtype, target);
  return {map_stage(type.shape, [&](const Indices& i) { return element(left, type.dtype, i); }),
          dense_layout(room, order)};
}

}  // namespace hone
