// From an ONNX model's nodes to the core operators.
#pragma once

#include "compiler/graph/graph.h"
#include "compiler/import/onnx/model_file.h"

namespace hone::onnx_import {

Graph import_graph(const Model& model, const ModelOptions& options);

}  // namespace hone::onnx_import
