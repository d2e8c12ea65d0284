#include "compiler/tasks/roles.h"

#include <algorithm>

#include "compiler/tasks/bands.h"

namespace hone {
namespace {

// A link reads all its weights for each band, so they must stay in the cache. One that slides reads them for
// each row.
constexpr int64_t kMostWeights = int64_t{1} << 18;
constexpr int64_t kMostSlidingWeights = int64_t{1} << 14;

int64_t weights_in(const Task& task) { return element_count(task.inputs[1].type.shape)->range.max; }

char role_in_an_image(const Task& task) {
  const Operand& data = task.inputs[0];
  const Shape& shape = data.type.shape;
  const auto* conv = std::get_if<op::Conv>(&task.anchor);
  if (shape.size() != 4 || !static_extents({shape.begin() + 1, shape.end()}) ||
      (conv != nullptr && !task.inputs[1].constant))
    return '-';
  const bool channels_last = data.layout.strides[1].is(1);
  if (!slides(task)) return channels_last && conv->groups == 1 ? 'P' : '-';
  const op::Window& window = window_of(task.anchor);
  if (std::max(window.pads_before[0], window.pads_after[0]) * window.dilations[0] >= reach_of(task).extent)
    return '-';
  if (task.kind == Kind::depthwise) return channels_last ? 'D' : '-';
  if (conv == nullptr)
    return channels_last && std::get<op::Pool>(task.anchor).kind == op::PoolKind::max &&
                   window.dilations[0] == 1
               ? 'X'
               : '-';
  // In these layouts a band packs the weights alike, whether or not it copies its data to pad it.
  const bool plain =
      data.layout == dense_layout(shape, channels_last ? channels_last_order(4) : row_major_order(4));
  return plain && !shape[3].is(1) && weights_in(task) <= kMostSlidingWeights &&
                 !is_winograd_shaped(*conv, task.inputs[1].type)
             ? 'C'
             : '-';
}

}  // namespace

char role_of(const Task& task) {
  const Shape& shape = task.output.type.shape;
  const int64_t last = std::ssize(shape) - 1;
  if (task.output.type.dtype != DType::float32 || last < 1 ||
      arithmetic_of(task.anchor) != op::Arithmetic::plain)
    return '-';
  if (task.kind == Kind::matmul) {
    if (task.inputs[0].constant) return '-';
    if (!task.inputs[1].constant) return 'M';
    return task.inputs[1].type.shape.size() == 2 && weights_in(task) <= kMostWeights &&
                   shape[last - 1].as_integer()
               ? 'W'
               : '-';
  }
  if (const auto* softmax = std::get_if<op::Softmax>(&task.anchor)) return softmax->axis == last ? 'S' : '-';
  if (const auto* norm = std::get_if<op::LayerNorm>(&task.anchor)) return norm->axis == last ? 'N' : '-';
  if (task.kind == Kind::elementwise) return 'E';
  return std::holds_alternative<op::Conv>(task.anchor) || task.kind == Kind::pool ? role_in_an_image(task)
                                                                                  : '-';
}

}  // namespace hone
