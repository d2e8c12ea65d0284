// Inside this folder: an ONNX file, to which quantise and dequantise nodes are added.
#pragma once

#include "compiler/graph/quantized.h"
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

// The model with these layers and this placement quantised, and its external weights taken in.
std::string write_qdq(const std::string& model, const std::filesystem::path& folder, const Facts& facts,
                      const Scales& scales, const std::vector<const Operation*>& layers,
                      const Placement& placement);

// The model as it is, with a quantised twin beside each layer. `twins` gets the names of their results.
std::string write_twins(const std::string& model, const Facts& facts, const Scales& scales,
                        const std::vector<const Operation*>& layers, std::vector<std::string>& twins);

}  // namespace hone::quantize
