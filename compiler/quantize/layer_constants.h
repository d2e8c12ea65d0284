// Inside this folder: quantises a layer's weights and bias.
#pragma once

#include "compiler/graph/quantized.h"
#include "compiler/precision/integer_weights.h"
#include "compiler/quantize/placement.h"

namespace hone::quantize {

struct Scales {
  std::map<std::string, Quantization> of_activations;
  bool power_of_two = false;
  bool per_channel = true;
  // For each layer, the mean error that quantisation adds to each output channel. It is subtracted from the
  // bias (bias correction).
  std::map<const Operation*, std::vector<double>> drifts;
};

struct QuantizedConstant {
  Tensor steps;
  std::vector<double> scales;  // One, or one for each index along `axis`.
  int64_t axis = 0;
};

struct LayerConstants {
  QuantizedConstant weights;
  std::optional<QuantizedConstant> bias;  // Nothing if the layer keeps its float bias, or cannot have a bias.
};

// The layer's weights, if it can use Scheme::int8_rows: a MatMul or a plain Gemm whose weights are one
// matrix.
std::optional<WeightColumns> columns_of(const Operation& layer, const Facts& facts);

LayerConstants quantize_constants(const Operation& layer, const Facts& facts, const Scales& scales);

}  // namespace hone::quantize
