#include "compiler/eval/direct_operators.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "compiler/eval/interpreter.h"
#include "compiler/graph/shapes.h"
#include "support/error.h"

namespace hone {
namespace {

using Extents = std::vector<int64_t>;

Extents indices_at(int64_t position, const Extents& shape) {
  Extents indices(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis])
    indices[axis] = position % shape[axis];
  return indices;
}

// The index of the matrix, in an operand of this `shape`, that broadcasts to the result's `batch` indices.
int64_t matrix_at(const Extents& batch, const Extents& shape) {
  int64_t matrix = 0;
  for (size_t axis = 0; axis + 2 < shape.size(); ++axis)
    matrix = matrix * shape[axis] + (shape[axis] == 1 ? 0 : batch[batch.size() + 2 - shape.size() + axis]);
  return matrix;
}

void multiply(const op::MatMul& op, const Tensor& a, const Tensor& b, Tensor& result) {
  const Extents batches(result.shape().begin(), result.shape().end() - 2);
  const int64_t rows = result.shape()[batches.size()];
  const int64_t columns = result.shape().back();
  const int64_t depth = a.shape().end()[op.transpose_a ? -2 : -1];
  std::vector<double> totals(columns);
  for (int64_t row = 0; row < result.size() / columns; ++row) {
    const Extents batch = indices_at(row / rows, batches);
    const float* left = a.elements<float>().data() + matrix_at(batch, a.shape()) * rows * depth;
    const float* right = b.elements<float>().data() + matrix_at(batch, b.shape()) * depth * columns;
    std::ranges::fill(totals, 0);
    for (int64_t k = 0; k < depth; ++k) {
      const float factor = left[op.transpose_a ? k * rows + row % rows : row % rows * depth + k];
      const float* line = right + (op.transpose_b ? k : k * columns);
      const int64_t stride = op.transpose_b ? depth : 1;
      for (int64_t column = 0; column < columns; ++column) totals[column] += factor * line[column * stride];
    }
    std::ranges::copy(totals, result.elements<float>().begin() + row * columns);
  }
}

// For each output pixel, the offset within one input channel that this kernel tap reads, or -1 for padding.
Extents places_of_tap(const op::Window& window, const Extents& tap, const Extents& data,
                      const Extents& result) {
  Extents places{0};
  for (size_t axis = 0; axis < tap.size(); ++axis) {
    Extents longer;
    for (const int64_t outer : places) {
      for (int64_t i = 0; i < result[axis + 2]; ++i) {
        const int64_t at =
            i * window.strides[axis] - window.pads_before[axis] + tap[axis] * window.dilations[axis];
        longer.push_back(outer < 0 || at < 0 || at >= data[axis + 2] ? -1 : outer * data[axis + 2] + at);
      }
    }
    places = std::move(longer);
  }
  return places;
}

void convolve(const op::Conv& op, const Tensor& data, const Tensor& weights, Tensor& result) {
  const Extents kernel(weights.shape().begin() + 2, weights.shape().end());
  const int64_t outputs = weights.shape()[0];
  const int64_t per_group = outputs / op.groups;
  const int64_t channels = weights.shape()[1];
  const int64_t taps = weights.size() / outputs / channels;
  const int64_t planes = data.shape()[0] * data.shape()[1];
  const int64_t pixels = result.size() / result.shape()[0] / outputs;
  std::vector<double> totals(result.size());
  std::vector<float> seen(pixels);
  for (int64_t tap = 0; tap < taps; ++tap) {
    const Extents places = places_of_tap(op.window, indices_at(tap, kernel), data.shape(), result.shape());
    for (int64_t plane = 0; plane < planes; ++plane) {
      const float* source = data.elements<float>().data() + plane * (data.size() / planes);
      for (int64_t i = 0; i < pixels; ++i)
        seen[i] = places[i] < 0 ? static_cast<float>(op.padding) : source[places[i]];
      for (int64_t own = plane / channels * per_group; own < (plane / channels + 1) * per_group; ++own) {
        const float factor =
            weights.elements<float>()[(own % outputs * channels + plane % channels) * taps + tap];
        double* line = totals.data() + own * pixels;
        for (int64_t i = 0; i < pixels; ++i) line[i] += factor * seen[i];
      }
    }
  }
  std::ranges::copy(totals, result.elements<float>().begin());
}

void copy_row(const Tensor& from, int64_t source, const Tensor& to, int64_t target) {
  const int64_t bytes = from.shape()[1] * size_of(from.dtype());
  std::copy_n(from.bytes().begin() + source * bytes, bytes, to.bytes().begin() + target * bytes);
}

// With a reduction, interprets the definition once for each updated row, giving it only that row's updates.
void scatter(const op::Scatter& op, const std::vector<Tensor>& inputs, Tensor& result) {
  const int64_t rows = result.shape()[0];
  std::map<int64_t, Extents> updates;
  for (int64_t update = 0; update < inputs[1].size(); ++update) {
    const int64_t row = inputs[1].integer_at(update);
    if (row < -rows || row >= rows) throw bad_input(describe_breach(Requirement::index_in_range));
    updates[row < 0 ? row + rows : row].push_back(update);
  }
  std::ranges::copy(inputs[0].bytes(), result.bytes().begin());
  for (const auto& [row, own] : updates) {
    if (op.reduction == Reduction::none) {
      copy_row(inputs[2], own.back(), result, row);
      continue;
    }
    const std::vector<Tensor> few{{result.dtype(), {1, result.shape()[1]}},
                                  {DType::int64, {std::ssize(own)}},
                                  {result.dtype(), {std::ssize(own), result.shape()[1]}}};
    copy_row(result, row, few[0], 0);
    for (int64_t k = 0; k < std::ssize(own); ++k) copy_row(inputs[2], own[k], few[2], k);
    copy_row(evaluate(define(op, {type_of(few[0]), type_of(few[1]), type_of(few[2])}), few), 0, result, row);
  }
}

}  // namespace

std::optional<Tensor> evaluate_directly(const Operator& op, const std::vector<Tensor>& inputs,
                                        const TensorType& type) {
  const auto* matmul = std::get_if<op::MatMul>(&op);
  const auto* conv = std::get_if<op::Conv>(&op);
  const auto* scattering = std::get_if<op::Scatter>(&op);
  const bool is_plain_product = (matmul != nullptr || conv != nullptr) && type.dtype == DType::float32 &&
                                arithmetic_of(op) == op::Arithmetic::plain;
  if ((!is_plain_product && scattering == nullptr) ||
      std::ranges::any_of(inputs, [](const Tensor& input) { return input.size() == 0; }))
    return {};
  Tensor result(type.dtype, static_extents(type.shape).value_or(Extents()));
  if (matmul != nullptr) multiply(*matmul, inputs[0], inputs[1], result);
  if (conv != nullptr) convolve(*conv, inputs[0], inputs[1], result);
  if (scattering != nullptr) scatter(*scattering, inputs, result);
  return result;
}

}  // namespace hone
