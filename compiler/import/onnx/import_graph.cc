#include "compiler/import/onnx/import_graph.h"

#include <fmt/format.h>

#include <unordered_map>

#include "compiler/import/bind_inputs.h"
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/order.h"
#include "support/error.h"
#include "support/text.h"

namespace hone::onnx_import {
namespace {

std::string full_type(const Operation& operation) {
  return operation.domain.empty() ? operation.type : operation.domain + "." + operation.type;
}

void check_supported(const std::vector<const Operation*>& operations) {
  std::map<std::string, std::vector<std::string>> missing;
  for (const Operation* operation : operations) {
    if (!operator_table().contains(full_type(*operation)))
      missing[full_type(*operation)].push_back("'" + operation->name + "'");
  }
  if (missing.empty()) return;
  std::string message = "these operators are not supported:";
  for (const auto& [type, nodes] : missing)
    message += fmt::format("\n  {}, in {}", type, list_in_words(nodes, 3));
  throw bad_input(message);
}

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

// The values of one body, by name.
class Scope {
 public:
  Scope(GraphWriter& writer, const Body& body, int64_t opset) : writer_(writer), body_(body), opset_(opset) {}

  void define(const std::string& name, const Value& value) { values_[name] = value; }

  Value find(const std::string& name) {
    if (values_.contains(name)) return values_.at(name);
    if (!body_.initializers.contains(name)) throw bad_input("nothing gives '" + name + "' a value");
    return values_[name] = {writer_, writer_.graph().add_constant(body_.initializers.at(name)(), name)};
  }

  void run(const Operation& operation) {
    try {
      std::vector<Value> inputs;
      inputs.reserve(operation.inputs.size());
      for (const std::string& name : operation.inputs) inputs.push_back(name.empty() ? Value() : find(name));
      writer_.set_name(operation.name);
      const Outputs outputs =
          operator_table().at(full_type(operation))(Call(operation, inputs, opset_, writer_));
      for (size_t i = 0; i < operation.outputs.size(); ++i) {
        if (operation.outputs[i].empty()) continue;
        if (i >= outputs.size()) throw bad_input(fmt::format("its output {} is not supported", i));
        define(operation.outputs[i], outputs[i]);
      }
    } catch (const Error& error) {
      throw error.within(fmt::format("node '{}' ({})", operation.name, operation.type));
    }
  }

 private:
  GraphWriter& writer_;
  const Body& body_;
  int64_t opset_;
  std::unordered_map<std::string, Value> values_;
};

}  // namespace

Graph import_graph(const Model& model, const ModelOptions& options) {
  const std::vector<const Operation*> operations = order_of(model.graph);
  check_supported(operations);
  if (model.opset < kOldestOpset || model.opset > kNewestOpset) {
    throw bad_input(fmt::format("opset {} is not supported; use one from {} to {}", model.opset, kOldestOpset,
                                kNewestOpset));
  }
  if (model.graph.outputs.empty()) throw bad_input("the model has no outputs");

  GraphWriter writer;
  Graph& graph = writer.graph();
  bind_inputs(inputs_of(model.graph), options, graph);
  Scope scope(writer, model.graph, model.opset);
  for (const Port& input : graph.inputs) scope.define(input.name, {writer, input.node});
  for (const Operation* operation : operations) scope.run(*operation);
  for (const Declaration& output : model.graph.outputs)
    graph.outputs.push_back({output.name, scope.find(output.name).id()});
  return std::move(graph);
}

}  // namespace hone::onnx_import
