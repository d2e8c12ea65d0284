// Inside this folder: an ONNX file, to which quantise and dequantise nodes are added.
#pragma once

#include "compiler/quantize/layer_constants.h"

namespace hone::quantize {

// The producer that a written model names.
inline constexpr std::string_view kProducer = "hone.quantize";

// The model with these layers and this placement quantised, and its external weights taken in.
std::string write_qdq(const std::string& model, const std::filesystem::path& path, const Facts& facts,
                      const Scales& scales, const std::vector<const Operation*>& layers,
                      const Placement& placement);

// The model as it is, with a quantised twin beside each layer. `twins` gets the names of their results.
std::string write_twins(const std::string& model, const Facts& facts, const Scales& scales,
                        const std::vector<const Operation*>& layers, std::vector<std::string>& twins);

}  // namespace hone::quantize
