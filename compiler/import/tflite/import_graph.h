// From a TFLite file to the core operators.
#pragma once

#include <string_view>

#include "compiler/graph/graph.h"
#include "compiler/import/model_description.h"
#include "compiler/import/model_options.h"

namespace hone::tflite_import {

// Checks the FlatBuffers file identifier, in bytes 4 to 7.
inline bool is_tflite(std::string_view bytes) { return bytes.size() >= 8 && bytes.substr(4, 4) == "TFL3"; }

ModelDescription describe(const std::string& bytes, const std::string& signature);

// `file` is for messages.
Graph import_graph(const std::string& bytes, const ModelOptions& options, const std::string& file = "MODEL");

std::vector<std::string> supported_operators();

}  // namespace hone::tflite_import
