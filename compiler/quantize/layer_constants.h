// Inside this folder: a layer's weights and bias as integers.
#pragma once

#include "compiler/graph/quantized.h"
#include "compiler/precision/integer_weights.h"
#include "compiler/quantize/placement.h"

namespace hone::quantize {

struct Scales {
  std::map<std::string, Quantization> of_activations;
  bool power_of_two = false;
  bool per_channel = true;
  // For each of a layer's channels, what rounding adds to its result on average. Its bias takes that off
  // again.
  std::map<const Operation*, std::vector<double>> drifts;
};

struct QuantizedConstant {
  Tensor steps;
  std::vector<double> scales;  // One, or one for each index along `axis`.
  int64_t axis = 0;
};

struct LayerConstants {
  QuantizedConstant weights;
  std::optional<QuantizedConstant> bias;  // Nothing if the layer keeps its own, or can take none.
};

// The weights of a layer that can scale each row of its data: a MatMul or a plain Gemm, by one matrix.
std::optional<WeightColumns> columns_of(const Operation& layer, const Facts& facts);

LayerConstants quantize_constants(const Operation& layer, const Facts& facts, const Scales& scales);

}  // namespace hone::quantize
