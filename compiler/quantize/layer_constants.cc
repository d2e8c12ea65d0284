#include "compiler/quantize/layer_constants.h"

#include <algorithm>
#include <cmath>

#include "compiler/quantize/calibration.h"
#include "support/error.h"

namespace hone::quantize {
namespace {

constexpr double kLargestBias = 0x1p29;

template <typename T>
T attribute_of(const Operation& operation, const char* name, T otherwise) {
  const auto found = operation.attributes.find(name);
  return found != operation.attributes.end() && std::holds_alternative<T>(found->second)
             ? std::get<T>(found->second)
             : otherwise;
}

// The layer's bias with its drift subtracted, if it has, or can be given, one constant for each channel.
std::optional<Tensor> bias_of(const Operation& layer, const Facts& facts, const Scales& scales,
                              int64_t channels) {
  if (layer.type == "MatMul" || attribute_of(layer, "alpha", 1.0) != 1 ||
      attribute_of(layer, "beta", 1.0) != 1)
    return {};
  const std::string name = layer.inputs.size() > 2 ? layer.inputs[2] : "";
  if (!name.empty() &&
      (!facts.constants.contains(name) || facts.constants.at(name).shape() != std::vector{channels}))
    return {};
  Tensor bias(DType::float32, {channels});
  for (int64_t i = 0; i < channels; ++i) {
    const double own = name.empty() ? 0 : facts.constants.at(name).real_at(i);
    if (!std::isfinite(own)) return {};
    bias.set_real(i, own - (scales.drifts.contains(&layer) ? scales.drifts.at(&layer)[i] : 0));
  }
  return bias;
}

// Divides the values by their scales and rounds them. Each scale applies to `run` consecutive elements, and
// the scales repeat cyclically.
Tensor in_steps(const Tensor& values, DType dtype, const std::vector<double>& scales, int64_t run) {
  Tensor steps(dtype, values.shape());
  for (int64_t i = 0; i < values.size(); ++i)
    steps.set_real(i, std::rint(values.real_at(i) / scales[i / run % std::ssize(scales)]));
  return steps;
}

}  // namespace

std::optional<WeightColumns> columns_of(const Operation& layer, const Facts& facts) {
  const Tensor& weights = facts.constants.at(layer.inputs[1]);
  if (layer.type == "Conv" || weights.shape().size() != 2 || attribute_of<int64_t>(layer, "transA", 0) != 0 ||
      attribute_of(layer, "alpha", 1.0) != 1 || attribute_of(layer, "beta", 1.0) != 1)
    return {};
  const WeightColumns columns(weights, attribute_of<int64_t>(layer, "transB", 0) != 0);
  return columns.depth() <= kDeepestBytes ? std::optional(columns) : std::nullopt;
}

LayerConstants quantize_constants(const Operation& layer, const Facts& facts, const Scales& scales) {
  const Tensor& weights = facts.constants.at(layer.inputs[1]);
  const std::vector<int64_t>& shape = weights.shape();
  const int64_t axis =
      layer.type == "Conv" || attribute_of<int64_t>(layer, "transB", 0) != 0 ? 0 : std::ssize(shape) - 1;
  const int64_t run = axis == 0 ? weights.size() / shape[0] : 1;
  // ONNX Runtime does not accept per-column scales for a batch of matrices.
  const int64_t count = scales.per_channel && (layer.type == "Conv" || shape.size() == 2) ? shape[axis] : 1;
  const double data_scale = scales.of_activations.at(layer.inputs[0]).scale;
  const std::optional<Tensor> bias = bias_of(layer, facts, scales, shape[axis]);

  std::vector<double> sizes(count);
  for (int64_t i = 0; i < weights.size(); ++i) {
    if (!std::isfinite(weights.real_at(i)))
      throw bad_input("the weights of '" + layer.name + "' are not finite");
    sizes[i / run % count] = std::max(sizes[i / run % count], std::abs(weights.real_at(i)) / 127);
  }
  // If a channel's weights are almost zero, its scale must still be large enough for its bias to fit an
  // int32.
  for (int64_t i = 0; bias && i < bias->size(); ++i)
    sizes[i % count] = std::max(sizes[i % count], std::abs(bias->real_at(i)) / data_scale / kLargestBias);
  for (double& scale : sizes) scale = stored_scale(scale, scales.power_of_two);

  LayerConstants constants{{in_steps(weights, DType::int8, sizes, run), sizes, axis}};
  for (double& scale : sizes) scale = stored_scale(scale * data_scale, false);
  if (bias) constants.bias = {in_steps(*bias, DType::int32, sizes, 1), sizes};
  return constants;
}

}  // namespace hone::quantize
