// Inside this folder: tells a model's embeddings from its class scores. The place of a row's largest value is
// a label only in scores.
#pragma once

#include "compiler/import/onnx/model_file.h"

namespace hone::quantize {

// The outputs that come from a norm, perhaps scaled, shifted, moved or averaged afterwards.
std::set<std::string> embeddings_of(const onnx_import::Body& graph);

}  // namespace hone::quantize
