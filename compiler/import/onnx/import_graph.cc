#include "compiler/import/onnx/import_graph.h"

#include <set>

#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/order.h"
#include "compiler/import/onnx/scope.h"
#include "compiler/import/translate.h"

namespace hone::onnx_import {
namespace {

// Records the unsupported operators in the graph, its functions and its loop bodies. The branches of an If
// are skipped: an operator there matters only if its branch may be taken, which is not known yet.
void note_missing(const Model& model, Refusal& refusal) {
  std::set<const Body*> seen;
  for (std::vector<const Body*> waiting{&model.graph}; !waiting.empty();) {
    const Body& body = *waiting.back();
    waiting.pop_back();
    for (const Operation* operation : order_of(body)) {
      const std::string type = full_type(*operation);
      const auto inner = operation->attributes.find("body");
      if (const auto function = model.functions.find(type); function != model.functions.end()) {
        if (seen.insert(&function->second.body).second) waiting.push_back(&function->second.body);
      } else if (!operator_table().contains(type)) {
        refusal.missing[type].push_back("'" + operation->name + "'");
      } else if (inner != operation->attributes.end()) {
        if (const auto* loop = std::get_if<std::shared_ptr<const Body>>(&inner->second))
          waiting.push_back(loop->get());
      }
    }
  }
}

// Records the scale and zero point of each model input that is dequantised, and of each output that is
// quantised. Only constant, per-tensor parameters are recorded.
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

DeclaredInput declare(const Declaration& input) {
  if (!input.is_tensor)
    throw bad_input("it is not a tensor; sequences, maps and optionals are not supported");
  const NarrowType* narrow = narrow_type_of(input.element_type);
  return {input.name, narrow != nullptr ? narrow->pattern_dtype() : dtype_of(input.element_type), input.shape,
          narrow};
}

// Calls `failed` for each input that hone does not support.
std::vector<DeclaredInput> declare_inputs(
    const Body& graph, const std::function<void(const std::string&, const Error&)>& failed) {
  std::vector<DeclaredInput> inputs;
  for (const Declaration& input : graph.inputs) {
    try {
      if (!graph.initializers.contains(input.name)) inputs.push_back(declare(input));
    } catch (const Error& error) {
      failed(input.name, error);
    }
  }
  return inputs;
}

void add_outputs(const Model& model, const Outputs& values, GraphWriter& writer) {
  Graph& graph = writer.graph();
  for (const Value& value : values) {
    const Declaration& output = model.graph.outputs[graph.outputs.size()];
    if (value.items() != nullptr || !value.defined() || !output.is_tensor)
      return writer.refusal().add("", "output '" + output.name + "' is not a tensor");
    const NarrowType* narrow = value.narrow_type();
    graph.outputs.push_back({.name = output.name,
                             .node = (narrow != nullptr ? to_bit_patterns(value) : value).id(),
                             .format = narrow != nullptr ? std::string(narrow->name) : ""});
  }
  note_quantization(writer);
}

ModelDescription::Port describe_port(const Declaration& port) {
  try {
    const DeclaredInput declared = declare(port);
    const NarrowType* narrow = declared.narrow_type;
    return {port.name, std::string(name_of(declared.dtype)), port.shape,
            std::string(narrow != nullptr ? narrow->name : "")};
  } catch (const Error&) {
    // Leave the type empty. The import reports this error, together with the model's other problems.
    return {port.name, "", port.shape};
  }
}

}  // namespace

ModelDescription describe(const Model& model) {
  ModelDescription described{.properties = model.properties, .metadata = model.metadata};
  for (const Declaration& input : model.graph.inputs) {
    if (!model.graph.initializers.contains(input.name)) described.inputs.push_back(describe_port(input));
  }
  for (const Declaration& output : model.graph.outputs) described.outputs.push_back(describe_port(output));
  Refusal refusal;
  note_missing(model, refusal);
  for (const auto& entry : refusal.missing) described.unsupported.insert(entry.first);
  return described;
}

std::vector<DeclaredInput> inputs_of(const Body& graph) {
  return declare_inputs(
      graph, [](const std::string& name, const Error& error) { throw error.within("input '" + name + "'"); });
}

Graph import_graph(const Model& model, const ModelOptions& options, const std::string& file) {
  if (!options.signature.empty()) throw bad_input("--signature goes with a TFLite model");
  if (model.graph.outputs.empty()) throw bad_input("the model has no outputs");
  Refusal known;
  note_missing(model, known);
  DeclaredPorts declared;
  declared.inputs = declare_inputs(model.graph, [&](const std::string& name, const Error& error) {
    known.add("input '" + name + "'", error.what());
  });
  for (const Declaration& output : model.graph.outputs) {
    declared.outputs.push_back(output.shape);
    declared.output_names.push_back(output.name);
  }
  const auto write = [&](GraphWriter& writer, const std::vector<Value>& inputs) {
    writer.refusal().missing = known.missing;
    for (const auto& [place, cause] : known.problems) writer.refusal().add(place, cause);
    // A model that uses only other domains has no opset of the default one.
    if (model.opset == 0 && !known.missing.empty()) return;
    if (!writer.attempt("", [&] { check_opset(model.opset); })) return;
    Scope scope(writer, model);
    for (size_t k = 0; k < inputs.size(); ++k) {
      if (inputs[k].defined()) scope.define(declared.inputs[k].name, inputs[k]);
    }
    if (const std::optional<Outputs> outputs = scope.run_model()) add_outputs(model, *outputs, writer);
  };
  return translate(declared, options, write, file);
}

}  // namespace hone::onnx_import
