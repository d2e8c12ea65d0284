// Convolutions, matrix products and pools.
#include <algorithm>
#include <cmath>

#include "compiler/expr/rewrite.h"
#include "compiler/import/tflite/rescale.h"
#include "compiler/import/windows.h"

namespace hone::tflite_import {
namespace {

using file::Code;

constexpr int64_t kLargestStep = 1 << 16;

Integers kernel_of(const Value& weights) {
  const Shape shape = weights.shape();
  const std::optional<Integers> kernel = static_extents({shape.begin() + 2, shape.end()});
  if (!kernel) throw bad_input("its weights have a dynamic extent");
  return *kernel;
}

op::Window unpadded_window(const auto& options, const Integers& kernel) {
  op::Window window = plain_window(2);
  window.strides = {options.stride_y(), options.stride_x()};
  if constexpr (requires { options.dilation_x(); })
    window.dilations = {options.dilation_y(), options.dilation_x()};
  for (const Integers& numbers : {window.strides, window.dilations, kernel}) {
    if (std::ranges::min(numbers) < 1 || std::ranges::max(numbers) > kLargestStep)
      throw bad_input("its strides, dilations and window must be in 1.." + std::to_string(kLargestStep));
  }
  if (options.padding() != 0 && options.padding() != 1)
    throw bad_input("its padding " + std::to_string(options.padding()) + " is neither SAME nor VALID");
  return window;
}

op::Window window_of(const auto& options, const Value& data, const Integers& kernel) {
  op::Window window = unpadded_window(options, kernel);
  if (options.padding() == 0) pad_to_same(window, data.shape(), kernel);
  return window;
}

// Like the overload above, but padding that op::Window cannot express is applied to `data`, using the
// reduction's identity.
op::Window window_of(const auto& options, Value& data, const Integers& kernel, Reduction reduction) {
  op::Window window = unpadded_window(options, kernel);
  if (options.padding() == 0)
    data = padded_to_same(window, data, kernel, identity_of(reduction, {data.dtype()}));
  return window;
}

// A hybrid layer has float data and symmetric int8 weights. Converters from before TFLite had int8 tagged
// those UINT8, in convolutions and fully connected layers, and LiteRT still reads them as signed.
Operand weights_for(const Operand& data, Operand weights, bool may_be_mistagged) {
  if (!is_float(data.dtype) || !weights.has_bytes()) return weights;
  const int64_t zero = weights.was_signed ? 128 : 0;
  if (std::ranges::count(weights.zero_points, zero) != std::ssize(weights.zero_points))
    throw bad_input("its data are floats, so its 8-bit weights must have the zero point 0");
  if (weights.was_signed) return weights;
  if (!may_be_mistagged) throw bad_input("its data are floats, so its 8-bit weights must be int8");
  weights.value = map("flip_sign", {weights.value}, [](const std::vector<Expr>& x) {
    return apply(Op::bit_xor, {x[0], integer(128, x[0]->type)});
  });
  std::ranges::fill(weights.zero_points, 128);
  weights.was_signed = true;
  return weights;
}

// A convolution or matmul of two of a call's inputs. It uses integers if they and the result are quantised to
// 8 bits, and floats otherwise.
class Layer {
 public:
  Layer(const Call& c, size_t data, size_t weights, bool may_be_mistagged = false)
      : c_(c),
        data_(c[data]),
        weights_(weights_for(c[data], c[weights], may_be_mistagged)),
        integer_(data_.has_bytes() && weights_.has_bytes() && c.result().has_bytes()) {}

  // A view, such as a transpose, is applied before the zero point is subtracted, because the optimiser looks
  // for that subtraction directly above the convolution or matmul.
  using View = std::function<Value(const Value&)>;
  Value data(const View& view) const { return factor(data_, view); }
  Value weights(const View& view) const { return factor(weights_, view); }
  bool is_integer() const { return integer_; }

  // How LiteRT requantises the accumulators: as `multiply` or as `multiply_once` does (rescale.h). With
  // `twice_from_floats`, the product of the data's and the weights' scales is first rounded to float32.
  enum class Rounding : uint8_t { twice, twice_from_floats, once };

  // Adds input number `bias`, if present, and applies the activation and requantisation. `terms` is the
  // number of products in each sum, which bounds the accumulators.
  Value finish(Value sum, const Expr& terms, size_t bias, int64_t axes_after_channels, int activation,
               Rounding rounding) const {
    const Expr channels = sum.extent(-1 - axes_after_channels);
    double bound =
        static_cast<double>(terms->range.max) * 255 *
        (weights_.was_signed ? 128 + std::abs(static_cast<double>(weights_.zero_points[0]) - 128) : 255);
    if (c_.has(bias)) {
      if (c_[bias].value.shape() != Shape{channels})
        throw bad_input("the bias " + to_string(c_[bias].value.type()) + " does not suit the result " +
                        to_string(sum.type()));
      sum =
          sum + unsqueeze(integer_ ? c_[bias].value : c_[bias].real(), axes_from(1, axes_after_channels + 1));
      bound += integer_ ? largest_in(bias) : 0;
    }
    if (!integer_) return c_.finish(sum, activation);
    if (weights_.scales.size() > 1 && !channels.is(std::ssize(weights_.scales)))
      throw bad_input("its weights must have one scale, or one for each output");
    std::vector<double> factors;
    for (const double scale : weights_.scales) {
      const double product = data_.scale() * scale;
      factors.push_back((rounding == Rounding::twice_from_floats ? static_cast<float>(product) : product) /
                        c_.result().scale());
    }
    const Sums sums{sum, std::min(bound, 0x1p31), axes_after_channels};
    if (rounding != Rounding::once)
      return rescale(sums, std::vector<Multiplier>(factors.begin(), factors.end()), c_.result(),
                     limits_of(activation));
    return to_bytes(multiply_once(sums, factors), c_.result(),
                    steps_between(c_.result(), limits_of(activation)));
  }

  Rounding rounding_of_conv() const {
    return data_.was_signed ? Rounding::twice : Rounding::twice_from_floats;
  }

 private:
  Value factor(const Operand& operand, const View& view) const {
    if (!integer_) return view(operand.real());
    if (std::ranges::count(operand.zero_points, operand.zero_points[0]) != std::ssize(operand.zero_points))
      throw bad_input("its weights' channels differ in their zero points");
    return Operand{view(operand.value), operand.dtype, {1}, {operand.zero_points[0]}}.centred();
  }

  double largest_in(size_t input) const {
    const std::optional<Tensor> values = c_.writer().constant_of(c_[input].value.id());
    if (!values) return 0x1p31;
    double largest = 0;
    for (int64_t i = 0; i < values->size(); ++i) largest = std::max(largest, std::abs(values->real_at(i)));
    return largest;
  }

  const Call& c_;
  const Operand& data_;
  Operand weights_;
  bool integer_;
};

Value convolve(const Layer& layer, const auto& options, const Layer::View& arrange) {
  Value data = layer.data(to_planes);
  const Value weights = layer.weights(arrange);
  const op::Conv conv{window_of(options, data, kernel_of(weights), Reduction::sum),
                      (data.extent(1) / weights.extent(1)).as_integer().value_or(0)};
  const Expr terms = weights.extent(1) * weights.extent(2) * weights.extent(3);
  return from_planes(layer.finish(add_node(conv, {data, weights}), terms, 2, 2, options.activation(),
                                  layer.rounding_of_conv()));
}

Value import_conv(const Call& c) {
  return convolve(Layer(c, 0, 1, /*may_be_mistagged=*/true), c.options<file::Convolution>(), to_planes);
}

Value import_depthwise(const Call& c) {
  return convolve(Layer(c, 0, 1), c.options<file::Depthwise>(),
                  [](const Value& weights) { return transpose(to_planes(weights), {1, 0, 2, 3}); });
}

Value import_transposed_conv(const Call& c) {
  const auto& options = c.options<file::TransposedConvolution>();
  const Layer layer(c, 2, 1);
  const Value data = layer.data(to_planes);
  const Shape shape = c.extents(0);
  // Integer weights have their zero point subtracted before they are split into phases. Symmetric int8
  // weights are then narrowed back to int8, and widened again just before each convolution.
  Value kernels =
      layer.weights([](const Value& weights) { return transpose(to_planes(weights), {1, 0, 2, 3}); });
  const bool narrows = layer.is_integer() && c[1].was_signed && c[1].zero_points[0] == 128;
  if (narrows) kernels = cast(kernels, DType::int8);
  if (shape.size() != 4 || kernels.extent(0) != data.extent(1) || kernels.extent(1) != shape[3] ||
      least_extent(min(shape[1], shape[2])) < 1)
    throw bad_input("the weights " + to_string(c[1].value.type()) + " and the shape " + to_string(shape) +
                    " do not suit the data");
  const Value result = add_node(op::Broadcast{{1, 1, shape[1], shape[2]}}, {data.scalar(0)});
  const op::Window window = window_of(options, result, kernel_of(kernels));
  const Value sum = transposed_conv(
      data, kernels, {window}, {shape[1], shape[2]}, shape_of(window.pads_before), [&](const Value& weights) {
        return narrows ? Operand{weights, DType::int8, {1}, {0}}.centred() : weights;
      });
  return from_planes(layer.finish(sum, kernels.extent(0) * kernels.extent(2) * kernels.extent(3), 3, 2,
                                  options.activation(), layer.rounding_of_conv()));
}

Value import_fully_connected(const Call& c) {
  const auto& options = c.options<file::Dense>();
  if (options.weights_format() != 0) throw bad_input("shuffled weights are not supported");
  if (c[1].value.rank() != 2)
    throw bad_input("its weights " + to_string(c[1].value.type()) + " are not a matrix");
  const Layer layer(c, 0, 1, /*may_be_mistagged=*/true);
  const Expr depth = c[1].value.extent(1);
  const Value rows = layer.data(
      [&](const Value& data) { return reshape(data, {element_count(data.shape()) / depth, depth}); });
  const Value sum = add_node(op::MatMul{false, true}, {rows, layer.weights(std::identity())});
  Value result = layer.finish(sum, depth, 2, 0, options.activation(), Layer::Rounding::once);
  Shape shape = c[0].value.shape();
  if (!options.keeps_axes() || shape.empty()) return result;
  shape.back() = result.extent(1);
  return reshape(result, shape);
}

Value import_batch_matmul(const Call& c) {
  const auto& options = c.options<file::MatMul>();
  const Layer layer(c, 0, 1);
  const Value sum = add_node(op::MatMul{options.transpose_a(), options.transpose_b()},
                             {layer.data(std::identity()), layer.weights(std::identity())});
  return layer.finish(sum, c[0].value.extent(options.transpose_a() ? -2 : -1), SIZE_MAX, 0, 0,
                      Layer::Rounding::twice_from_floats);
}

Value pool(const Call& c, op::PoolKind kind, Value data) {
  const auto& options = c.options<file::Pool>();
  const Integers kernel{options.height(), options.width()};
  const op::Window window =
      window_of(options, data, kernel, kind == op::PoolKind::max ? Reduction::max : Reduction::sum);
  return add_node(op::Pool{kind, kernel, window}, {data});
}

// Padding that had to be written into the data counts toward the average. Dividing by the average of a plane
// of ones corrects for it.
Value average_floats(const Call& c, const Value& data) {
  const Value average = pool(c, op::PoolKind::average, data);
  const bool counts_padding = c.writer().graph()[average.id()].inputs[0] != data.id();
  return counts_padding ? average / pool(c, op::PoolKind::average, plane_of_ones(data)) : average;
}

// Averages the values as the file stores them (int8 or uint8), rounding ties away from zero.
Value average_bytes(const Call& c, const Value& data) {
  const Value sums = pool(c, op::PoolKind::sum, data);
  const Value counts = pool(c, op::PoolKind::sum, plane_of_ones(data));
  return map("average", {sums, counts}, [&](const std::vector<Expr>& x) {
    const int offset = c[0].was_signed ? 128 : 0;
    const Expr sum = x[0] - x[1] * offset;
    const Expr half = apply(Op::shift_right, {x[1], 1});
    return apply(Op::div, {select(sum > 0, sum + half, sum - half), x[1]}) + offset;
  });
}

Value import_pool(const Call& c, op::PoolKind kind) {
  const auto& options = c.options<file::Pool>();
  const Value data = to_planes(c.is_of_bytes(1) ? c[0].value : c[0].real());
  const auto average = c.is_of_bytes(1) ? average_bytes : average_floats;
  const Value pooled = kind == op::PoolKind::max ? pool(c, kind, data) : average(c, data);
  if (!c.is_of_bytes(1)) return from_planes(c.finish(pooled, options.activation()));
  const Range range = steps_between(c.result(), limits_of(options.activation()));
  if (range == Range{0, 255}) return from_planes(cast(pooled, DType::uint8));
  return from_planes(
      map("saturate", {pooled}, [&](const auto& x) { return saturate(x[0], range, DType::uint8); }));
}

}  // namespace

OperatorTable layer_operators() {
  return {
      {Code::AVERAGE_POOL_2D, [](const Call& c) { return import_pool(c, op::PoolKind::average); }},
      {Code::BATCH_MATMUL, import_batch_matmul},
      {Code::CONV_2D, import_conv},
      {Code::DEPTHWISE_CONV_2D, import_depthwise},
      {Code::FULLY_CONNECTED, import_fully_connected},
      {Code::MAX_POOL_2D, [](const Call& c) { return import_pool(c, op::PoolKind::max); }},
      {Code::TRANSPOSE_CONV, import_transposed_conv},
  };
}

}  // namespace hone::tflite_import
