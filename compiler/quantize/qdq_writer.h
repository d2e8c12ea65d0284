// Inside this folder: writes a QDQ model, by adding quantise and dequantise nodes to an ONNX file.
#pragma once

#include "compiler/plan/recipe.h"
#include "compiler/quantize/layer_constants.h"

namespace hone::quantize {

// The `producer_name` of a written model.
inline constexpr std::string_view kProducer = "hone.quantize";

// A layer in Scheme::int8, which uses the calibrated `Scales`, or a matmul in Scheme::int8_rows, which uses
// the Encoding in `precision`.
struct QuantizedLayer {
  const Operation* operation = nullptr;
  LayerPrecision precision{Scheme::int8};
};

// Returns the model with these layers and the operators between them quantised, and its external weights
// embedded.
std::string write_qdq(const std::string& model, const std::filesystem::path& path, const Facts& facts,
                      Scales scales, const onnx_import::Body& graph,
                      const std::vector<QuantizedLayer>& layers);

// Returns the float model with a twin (a quantised copy) of each of these layers beside the original. `twins`
// gets the names of the twins' results.
std::string write_twins(const std::string& model, const Facts& facts, const Scales& scales,
                        const std::vector<QuantizedLayer>& layers, std::vector<std::string>& twins);

}  // namespace hone::quantize
