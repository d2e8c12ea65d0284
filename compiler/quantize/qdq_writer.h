// Inside this folder: an ONNX file, to which quantise and dequantise nodes are added.
#pragma once

#include "compiler/plan/recipe.h"
#include "compiler/quantize/layer_constants.h"

namespace hone::quantize {

// The producer that a written model names.
inline constexpr std::string_view kProducer = "hone.quantize";

// A layer in Scheme::int8, with the scales of its tensors, or a matmul in Scheme::int8_rows, with its own.
struct QuantizedLayer {
  const Operation* operation = nullptr;
  LayerPrecision precision{Scheme::int8};
};

// The model with these layers quantised, and what lies between them, and its external weights taken in.
std::string write_qdq(const std::string& model, const std::filesystem::path& path, const Facts& facts,
                      Scales scales, const onnx_import::Body& graph,
                      const std::vector<QuantizedLayer>& layers);

// The model as it is, with each of these as a twin beside its layer. `twins` gets the names of their results.
std::string write_twins(const std::string& model, const Facts& facts, const Scales& scales,
                        const std::vector<QuantizedLayer>& layers, std::vector<std::string>& twins);

}  // namespace hone::quantize
