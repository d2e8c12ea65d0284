#include "compiler/import/onnx/import_graph.h"

#include <set>

#include "compiler/import/bind_inputs.h"
#include "compiler/import/declared_outputs.h"
#include "compiler/import/missing_operators.h"
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/order.h"
#include "compiler/import/onnx/scope.h"
#include "support/error.h"

namespace hone::onnx_import {
namespace {

// Not inside branches, of which only the one that is taken counts.
MissingOperators find_missing(const Model& model) {
  MissingOperators missing;
  std::set<const Body*> seen;
  for (std::vector<const Body*> waiting{&model.graph}; !waiting.empty();) {
    const Body& body = *waiting.back();
    waiting.pop_back();
    for (const Operation* operation : order_of(body)) {
      const std::string type = full_type(*operation);
      if (const auto function = model.functions.find(type); function != model.functions.end()) {
        if (seen.insert(&function->second.body).second) waiting.push_back(&function->second.body);
      } else if (!operator_table().contains(type)) {
        missing[type].push_back("'" + operation->name + "'");
      }
    }
  }
  return missing;
}

// A port has the parameters of the node that dequantises it, or that quantised it.
void note_quantization(GraphWriter& writer) {
  Graph& graph = writer.graph();
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const auto* function = graph[id].as<op::Elementwise>();
    if (function == nullptr || (function->name != "quantize" && function->name != "dequantize")) continue;
    const bool is_output = function->name == "quantize";
    const std::vector<NodeId>& inputs = graph[id].inputs;
    for (Port& port : is_output ? graph.outputs : graph.inputs) {
      if (port.node != (is_output ? id : inputs[0])) continue;
      const std::optional<Tensor> scale = writer.constant_of(inputs[1]);
      const std::optional<Tensor> zero_point = writer.constant_of(inputs[2]);
      if (scale && zero_point && scale->size() == 1 && zero_point->size() == 1)
        port.quantization = {scale->real_at(0), zero_point->integer_at(0)};
    }
  }
}

Graph translate(const Model& model, const std::vector<DeclaredInput>& inputs, const ModelOptions& options) {
  GraphWriter writer;
  Graph& graph = writer.graph();
  Scope scope(writer, model);
  bind_inputs(inputs, options, graph);
  for (const Port& input : graph.inputs) scope.define(input.name, {writer, input.node});
  for (const Value& value : scope.run()) {
    const Declaration& output = model.graph.outputs[graph.outputs.size()];
    if (value.items() != nullptr || !value.defined() || !output.is_tensor)
      throw bad_input("output '" + output.name + "' is not a tensor");
    graph.outputs.push_back({output.name, value.id()});
  }
  note_quantization(writer);
  return std::move(graph);
}

}  // namespace

std::vector<DeclaredInput> inputs_of(const Body& graph) {
  std::vector<DeclaredInput> inputs;
  for (const Declaration& input : graph.inputs) {
    if (graph.initializers.contains(input.name)) continue;
    try {
      if (!input.is_tensor)
        throw bad_input("it is not a tensor; sequences, maps and optionals are not supported");
      inputs.push_back({input.name, dtype_of(input.element_type), input.shape});
    } catch (const Error& error) {
      throw error.within("input '" + input.name + "'");
    }
  }
  return inputs;
}

Graph import_graph(const Model& model, const ModelOptions& options) {
  if (!options.signature.empty()) throw bad_input("--signature goes with a TFLite model");
  check_none_missing(find_missing(model));
  if (model.graph.outputs.empty()) throw bad_input("the model has no outputs");

  DeclaredPorts declared{inputs_of(model.graph), {}};
  for (const Declaration& output : model.graph.outputs) declared.outputs.push_back(output.shape);
  Graph graph = translate(model, declared.inputs, options);
  check_declared_shapes(graph, declared, [&](const auto& inputs) { return translate(model, inputs, {}); });
  return graph;
}

}  // namespace hone::onnx_import
