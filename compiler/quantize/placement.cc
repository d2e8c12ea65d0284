// Placement takes two walks. Going forward from the layers, a tensor is reachable if only integer-capable
// operators lead to it. Going backward from the layers' inputs, a reachable tensor is wanted in quantised
// form, and its producer then reads quantised inputs too.
//
// In the chain Conv, Relu, MaxPool, Conv, Sigmoid, the pool and both convolutions read quantised data. The
// other two read floats: the Relu becomes part of the first rescale, and no layer reads the Sigmoid's result.
#include "compiler/quantize/placement.h"

#include <algorithm>
#include <ranges>

#include "compiler/import/onnx/order.h"

namespace hone::quantize {
namespace {

enum class Role : uint8_t {
  other,
  layer,
  moves,     // Only rearranges or selects values of its first input.
  computes,  // Can run on integers, and its result has its own scale.
  finishes,  // Like `computes`, but may instead be folded into the rescale of a preceding sum.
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

bool can_join_layers(Role role) { return role != Role::other && role != Role::layer; }

bool is_sum(const Operation& operation) {
  return role_of(operation) == Role::layer || operation.type == "Add" ||
         operation.type == "BatchNormalization";
}

std::vector<std::string> activations_of(const Operation& operation, const Facts& facts) {
  std::vector<std::string> names = operation.inputs;
  std::erase_if(names, [&](const std::string& name) { return !facts.activations.contains(name); });
  return names;
}

// The tensors that can be computed in integers without a detour through float, each with its producer.
std::map<std::string, const Operation*> find_reachable(const std::vector<const Operation*>& order,
                                                       const Facts& facts,
                                                       const std::vector<const Operation*>& layers) {
  std::map<std::string, const Operation*> reachable;
  std::set<std::string> read_by_layers;
  for (const Operation* layer : layers) read_by_layers.insert(layer->inputs[0]);
  for (const Operation* operation : order) {
    const std::vector<std::string> inputs = activations_of(*operation, facts);
    const bool follows = can_join_layers(role_of(*operation)) && !inputs.empty() &&
                         std::ranges::all_of(inputs, [&](const std::string& name) {
                           return reachable.contains(name) || read_by_layers.contains(name);
                         });
    if (follows || std::ranges::count(layers, operation) > 0) reachable[operation->outputs[0]] = operation;
  }
  return reachable;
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
  const std::map<std::string, const Operation*> reachable = find_reachable(order, facts, layers);
  std::map<std::string, int64_t> uses;
  for (const onnx_import::Declaration& output : graph.outputs) ++uses[output.name];
  for (const Operation* operation : order) {
    for (const std::string& input : operation->inputs) ++uses[input];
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
    if (!can_join_layers(role) || !wanted.contains(operation->outputs[0]) ||
        !reachable.contains(operation->outputs[0]))
      continue;
    wanted.insert(inputs.begin(), inputs.end());
    const bool follows_sum = reachable.contains(inputs[0]) && is_sum(*reachable.at(inputs[0]));
    const bool adds_bias = operation->type == "Add" && inputs.size() == 1;
    const bool joins_rescale = (role == Role::finishes || adds_bias) && follows_sum && uses[inputs[0]] == 1;
    if (joins_rescale) continue;
    placement.readers.insert(operation);
    placement.tensors.insert(inputs.begin(), inputs.end());
    if (role == Role::moves) placement.inherited.emplace_back(operation->outputs[0], inputs[0]);
  }
  std::ranges::reverse(placement.inherited);
  return placement;
}

}  // namespace hone::quantize
