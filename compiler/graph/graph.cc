#include "compiler/graph/graph.h"

#include <fmt/format.h>

#include "compiler/graph/shapes.h"
#include "support/display.h"
#include "support/error.h"

namespace hone {
namespace {

std::vector<TensorType> types_of(const Graph& graph, const std::vector<NodeId>& ids) {
  std::vector<TensorType> types;
  types.reserve(ids.size());
  for (const NodeId id : ids) {
    ensure(id >= 0 && id < std::ssize(graph.nodes), "a node comes after its inputs");
    types.push_back(graph[id].type);
  }
  return types;
}

NodeId append(Graph& graph, Node node) {
  graph.nodes.push_back(std::move(node));
  return static_cast<NodeId>(graph.nodes.size() - 1);
}

}  // namespace

NodeId Graph::add_input(const std::string& name, TensorType type) {
  check_size(type.shape);
  inputs.push_back({name, append(*this, {op::Input{}, {}, std::move(type), name})});
  return inputs.back().node;
}

NodeId Graph::add_constant(Tensor value, std::string name) {
  TensorType type = type_of(value);
  check_size(type.shape);
  return append(*this, {op::Constant{std::move(value)}, {}, std::move(type), std::move(name)});
}

NodeId Graph::add(Operator op, std::vector<NodeId> operands, std::string name) {
  TensorType type = define(op, types_of(*this, operands)).result().type;
  return append(*this, {std::move(op), std::move(operands), std::move(type), std::move(name)});
}

Definition Graph::definition_of(NodeId id) const {
  return define(nodes[id].op, types_of(*this, nodes[id].inputs));
}

std::vector<std::vector<NodeId>> users_of(const Graph& graph) {
  std::vector<std::vector<NodeId>> users(graph.nodes.size());
  const auto add = [&](NodeId used, NodeId user) {
    if (users[used].empty() || users[used].back() != user) users[used].push_back(user);
  };
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    for (const NodeId input : graph[id].inputs) add(input, id);
  }
  for (const Port& output : graph.outputs) add(output.node, kOutside);
  return users;
}

std::vector<int64_t> largest_dims(const std::vector<Expr>& dims) {
  std::vector<int64_t> values;
  for (const Expr& dim : dims) values.push_back(dim->range.max);
  return values;
}

std::string to_string(const Graph& graph) {
  std::string text;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph[id];
    std::string line = fmt::format("%{}: {} = {}", id, to_string(node.type), to_string(node.op));
    if (!node.inputs.empty()) line += fmt::format(" (%{})", fmt::join(node.inputs, ", %"));
    if (!node.name.empty()) line += "  # " + node.name;
    text += printable(line) + '\n';
  }
  for (const Port& output : graph.outputs)
    text += fmt::format("output {} = %{}\n", printable(output.name), output.node);
  return text;
}

}  // namespace hone
