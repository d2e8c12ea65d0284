// Inside this folder: tells a model's embedding outputs from its class scores. A row's argmax is a label only
// in class scores.
#pragma once

#include "compiler/import/onnx/model_file.h"

namespace hone::quantize {

// The outputs that come from a normalisation, perhaps scaled, shifted, rearranged or averaged afterwards.
std::set<std::string> embeddings_of(const onnx_import::Body& graph);

}  // namespace hone::quantize
