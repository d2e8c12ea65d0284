// From an ONNX model's nodes to the core operators.
#pragma once

#include "compiler/import/bind_inputs.h"
#include "compiler/import/model_description.h"
#include "compiler/import/onnx/model_file.h"

namespace hone::onnx_import {

// The graph's inputs, except those that have an initializer.
std::vector<DeclaredInput> inputs_of(const Body& graph);

ModelDescription describe(const Model& model);

// `file` names the model in error messages.
Graph import_graph(const Model& model, const ModelOptions& options, const std::string& file = "MODEL");

}  // namespace hone::onnx_import
