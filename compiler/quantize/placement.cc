#include "compiler/quantize/placement.h"

#include <algorithm>
#include <ranges>

#include "compiler/import/onnx/order.h"

namespace hone::quantize {
namespace {

enum class Role : uint8_t {
  other,
  layer,
  moves,     // Its result's values are some of its first input's.
  computes,  // On integers, to a scale of its own.
  finishes,  // The same, but it may instead be part of the rescale of a sum before it.
};

Role role_of(const Operation& operation) {
  static const std::map<std::string, Role> kRoles = [] {
    std::map<std::string, Role> roles;
    for (const char* type : {"Conv", "Gemm", "MatMul"}) roles[type] = Role::layer;
    for (const char* type :
         {"Flatten", "Identity", "MaxPool", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze"})
      roles[type] = Role::moves;
    for (const char* type : {"Add", "AveragePool", "Concat", "GlobalAveragePool", "HardSigmoid", "HardSwish",
                             "LeakyRelu", "Mul", "Pad", "ReduceMean", "Sigmoid", "Sub", "Tanh"})
      roles[type] = Role::computes;
    for (const char* type : {"BatchNormalization", "Clip", "Relu"}) roles[type] = Role::finishes;
    return roles;
  }();
  return operation.domain.empty() && operation.outputs.size() == 1 && kRoles.contains(operation.type)
             ? kRoles.at(operation.type)
             : Role::other;
}

std::vector<std::string> activations_of(const Operation& operation, const Facts& facts) {
  std::vector<std::string> names = operation.inputs;
  std::erase_if(names, [&](const std::string& name) { return !facts.activations.contains(name); });
  return names;
}

}  // namespace

std::vector<std::string> tensors_of_interest(const onnx_import::Body& graph) {
  std::set<std::string> names;
  for (const Operation* operation : order_of(graph)) {
    if (role_of(*operation) == Role::other) continue;
    names.insert(operation->inputs.begin(), operation->inputs.end());
    names.insert(operation->outputs[0]);
  }
  names.erase("");
  return {names.begin(), names.end()};
}

std::set<std::string> tensors_after_inputs(const onnx_import::Body& graph) {
  std::set<std::string> names;
  for (const onnx_import::Declaration& input : graph.inputs) {
    if (!graph.initializers.contains(input.name)) names.insert(input.name);
  }
  for (const Operation* operation : order_of(graph)) {
    const bool has_body = std::ranges::any_of(operation->attributes, [](const auto& attribute) {
      return std::holds_alternative<std::shared_ptr<const onnx_import::Body>>(attribute.second);
    });
    if (has_body ||
        std::ranges::any_of(operation->inputs, [&](const std::string& name) { return names.contains(name); }))
      names.insert(operation->outputs.begin(), operation->outputs.end());
  }
  return names;
}

std::vector<const Operation*> find_layers(const onnx_import::Body& graph, const Facts& facts) {
  std::vector<const Operation*> layers = order_of(graph);
  std::erase_if(layers, [&](const Operation* it) {
    if (role_of(*it) != Role::layer || !facts.activations.contains(it->inputs[0]) ||
        !facts.constants.contains(it->inputs[1]))
      return true;
    const Tensor& weights = facts.constants.at(it->inputs[1]);
    return weights.shape().size() < 2 || weights.size() == 0;
  });
  return layers;
}

Placement place(const onnx_import::Body& graph, const Facts& facts,
                const std::vector<const Operation*>& layers) {
  const std::vector<const Operation*> order = order_of(graph);
  std::map<std::string, int64_t> uses;
  for (const onnx_import::Declaration& output : graph.outputs) ++uses[output.name];
  // The writers of what can be integers without a detour through float.
  std::map<std::string, const Operation*> reachable;
  std::set<std::string> read_by_layers;
  for (const Operation* layer : layers) read_by_layers.insert(layer->inputs[0]);
  for (const Operation* operation : order) {
    for (const std::string& input : operation->inputs) ++uses[input];
    const std::vector<std::string> inputs = activations_of(*operation, facts);
    const bool follows = role_of(*operation) > Role::layer && !inputs.empty() &&
                         std::ranges::all_of(inputs, [&](const std::string& name) {
                           return reachable.contains(name) || read_by_layers.contains(name);
                         });
    if (follows || std::ranges::count(layers, operation) > 0) reachable[operation->outputs[0]] = operation;
  }

  Placement placement;
  std::set<std::string> wanted;
  for (const Operation* operation : order | std::views::reverse) {
    const std::vector<std::string> inputs = activations_of(*operation, facts);
    const Role role = role_of(*operation);
    if (std::ranges::count(layers, operation) > 0) {
      placement.readers.insert(operation);
      placement.tensors.insert(inputs[0]);
      wanted.insert(inputs[0]);
    }
    if (role <= Role::layer || !wanted.contains(operation->outputs[0]) ||
        !reachable.contains(operation->outputs[0]))
      continue;
    wanted.insert(inputs.begin(), inputs.end());
    const Operation before = reachable.contains(inputs[0]) ? *reachable.at(inputs[0]) : Operation();
    const bool follows_sum =
        role_of(before) == Role::layer || before.type == "Add" || before.type == "BatchNormalization";
    const bool adds_bias = operation->type == "Add" && inputs.size() == 1;
    if ((role == Role::finishes || adds_bias) && follows_sum && uses[inputs[0]] == 1) continue;
    placement.readers.insert(operation);
    placement.tensors.insert(inputs.begin(), inputs.end());
    if (role == Role::moves) placement.inherited.emplace_back(operation->outputs[0], inputs[0]);
  }
  std::ranges::reverse(placement.inherited);
  return placement;
}

}  // namespace hone::quantize
