#include "compiler/schedules/gemm/winograd/squares.h"

#include <algorithm>

#include "compiler/schedules/gemm/operands.h"
#include "compiler/schedules/vector/long_sum.h"

namespace hone {
namespace {

// In integers a result comes out 4 or 36 times too large, and may wrap on the way. Nine has an inverse modulo
// 2^32, and four times the sum of 9 products of 255 by 255 for each of these channels fits an int32.
constexpr int64_t kMostIntegerChannels = 917;
constexpr int64_t kLeastIntegerChannels = 16;

// It multiplies 16-bit words, from the padded copy of the data.
bool suits_integers(const Task& task, const Target& target) {
  const Shape& weights = task.inputs[1].type.shape;
  if (arithmetic_of(task.anchor) != op::Arithmetic::widened || target.needs_aligned_words ||
      !is_prepacked(task) || !op::is_plain_3x3(std::get<op::Conv>(task.anchor), weights))
    return false;
  const Operands operands(task, target);
  const int64_t channels = weights[1]->integer;
  return operands.instruction.word == Word::halves && operands.is_staged && channels % 2 == 0 &&
         channels >= kLeastIntegerChannels && channels <= kMostIntegerChannels;
}

Squares::Side side_along(const Task& task, int64_t axis, int64_t outputs) {
  const Shape& weights = task.inputs[1].type.shape;
  const bool integers = !is_float(task.inputs[1].type.dtype);
  if (axis >= std::ssize(weights)) return {{1, 1, 1, integers}, axis};
  const op::Window& window = window_of(task.anchor);
  const int64_t taps = weights[axis]->integer;
  return {{outputs, taps, window.strides[axis - 2], integers},
          axis,
          taps == 1 ? 1 : window.dilations[axis - 2],
          task.output.type.shape[axis]};
}

int64_t first_axis_with_taps(const Task& task) { return task.inputs[1].type.shape[2].is(1) ? 3 : 2; }

}  // namespace

std::vector<int64_t> winograd_sides(const Task& task, const Target& target) {
  if (task.kind != Kind::conv) return {};
  if (suits_integers(task, target)) return {2, 3};
  const Shape& weights = task.inputs[1].type.shape;
  if (!may_use_winograd(std::get<op::Conv>(task.anchor), task.inputs[1].type) || !task.inputs[1].constant ||
      task.plain_sums || weights[1]->integer > kDeepestPlainProduct ||
      !task.inputs[0].layout.strides[1].is(1))
    return {};
  std::vector<int64_t> sides{2, 3, 4, 5, 6};
  for (size_t axis = 2; axis < weights.size(); ++axis) {
    std::erase_if(sides, [&](int64_t side) {
      return !WinogradTransforms::exist(side, weights[axis]->integer,
                                        window_of(task.anchor).strides[axis - 2]);
    });
  }
  return sides;
}

Squares::Squares(const Task& task, int64_t side)
    : rank(task.output.type.shape.size()),
      images(task.output.type.shape[0]),
      down(side_along(task, first_axis_with_taps(task), side)),
      across(side_along(task, 5 - first_axis_with_taps(task), side)) {}

Squares::Corner Squares::corner_of(loop::Builder& b, const Expr& square) const {
  const Indices place = unflatten(square, {images, down.count(), across.count()});
  const auto first = [&](const Side& side, const Expr& number) {
    return side.dilation == 1
               ? b.let(number) * side.outputs()
               : b.let(number / side.dilation * side.dilation * side.outputs() + number % side.dilation);
  };
  return {b.let(place[0], "image"), first(down, place[1]), first(across, place[2])};
}

Indices Squares::at(const Corner& corner, const Expr& channel, const Expr& row, const Expr& column) const {
  return tap_at(corner.image, channel, corner.y + row * down.dilation, corner.x + column * across.dilation);
}

Indices Squares::tap_at(const Expr& output, const Expr& channel, const Expr& row, const Expr& column) const {
  Indices indices{output, channel, row, column};
  if (down.axis == 3) std::swap(indices[2], indices[3]);
  indices.resize(rank);
  return indices;
}

}  // namespace hone
