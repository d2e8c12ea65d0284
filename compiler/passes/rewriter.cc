#include "compiler/passes/rewriter.h"

#include <utility>

#include "compiler/graph/functions.h"
#include "compiler/graph/shapes.h"
#include "support/error.h"

namespace hone {

bool is_function(const Node& node, std::string_view name) {
  const auto* elementwise = node.as<op::Elementwise>();
  return elementwise != nullptr && elementwise->name == name;
}

const Node* Rewriter::function(NodeId id, std::string_view name) const {
  return is_function(nodes_[id], name) ? &nodes_[id] : nullptr;
}

const Tensor* Rewriter::constant(NodeId id) const {
  const auto* constant = nodes_[id].as<op::Constant>();
  return constant != nullptr ? &constant->value : nullptr;
}

std::optional<double> Rewriter::scalar(NodeId id) const {
  const Tensor* value = constant(id);
  return value != nullptr && value->size() == 1 ? std::optional(value->real_at(0)) : std::nullopt;
}

NodeId Rewriter::append(Node node) {
  nodes_.push_back(std::move(node));
  uses_.push_back(0);
  return next_id() - 1;
}

NodeId Rewriter::add(Operator op, std::vector<NodeId> inputs, const std::string& name) {
  std::vector<TensorType> types;
  types.reserve(inputs.size());
  for (const NodeId input : inputs) types.push_back(nodes_[input].type);
  TensorType type = result_type(op, types);
  return append({std::move(op), std::move(inputs), std::move(type), name.empty() ? name_ : name});
}

NodeId Rewriter::add_function(std::string_view name, std::vector<NodeId> inputs) {
  const DType dtype = nodes_[inputs.back()].type.dtype;
  return add(function_named(name, dtype), std::move(inputs));
}

NodeId Rewriter::add_constant(Tensor value) {
  TensorType type = type_of(value);
  return append({op::Constant{std::move(value)}, {}, std::move(type), name_});
}

NodeId Rewriter::reshape(NodeId id, const Shape& shape) {
  return nodes_[id].type.shape == shape ? id : add(op::Reshape{shape}, {id});
}

void Rewriter::release(NodeId constant) {
  if (used_once(constant)) std::get<op::Constant>(nodes_[constant].op).value = {};
}

bool apply_rule(Graph& graph, const Rule& rule) {
  const std::vector<std::vector<NodeId>> users = users_of(graph);
  Rewriter rewriter;
  std::vector<NodeId> moved;
  bool changed = false;
  for (Node& node : graph.nodes) {
    for (NodeId& input : node.inputs) input = moved[input];
    rewriter.name_ = node.name;
    const Replacement replacement = rule(rewriter, node);
    ensure(!replacement || rewriter[*replacement].type == node.type, "a rewrite keeps a node's type");
    changed = changed || replacement;
    const NodeId id = replacement ? *replacement : rewriter.append(std::move(node));
    rewriter.uses_[id] += std::ssize(users[moved.size()]);
    moved.push_back(id);
  }
  graph.nodes.assign(std::make_move_iterator(rewriter.nodes_.begin()),
                     std::make_move_iterator(rewriter.nodes_.end()));
  for (Port& port : graph.inputs) port.node = moved[port.node];
  for (Port& port : graph.outputs) port.node = moved[port.node];
  return changed;
}

}  // namespace hone
