#include "compiler/graph/graph.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "compiler/graph/shapes.h"
#include "support/display.h"
#include "support/error.h"
#include "support/text.h"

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
  TensorType type = result_type(op, types_of(*this, operands));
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

bool remove_dead_nodes(Graph& graph) {
  std::vector<bool> live(graph.nodes.size());
  for (const Port& port : graph.inputs) live[port.node] = true;
  for (const Port& port : graph.outputs) live[port.node] = true;
  for (size_t id = live.size(); id-- > 0;) {
    const Node& node = graph.nodes[id];
    if (is_control(node.op) && node.as<op::Result>() == nullptr) live[id] = true;
    if (!live[id]) continue;
    for (const NodeId input : graph.nodes[id].inputs) live[input] = true;
  }

  std::vector<NodeId> moved(live.size());
  std::vector<Node> kept;
  for (size_t id = 0; id < live.size(); ++id) {
    if (!live[id]) continue;
    moved[id] = static_cast<NodeId>(kept.size());
    for (NodeId& input : kept.emplace_back(std::move(graph.nodes[id])).inputs) input = moved[input];
  }
  graph.nodes = std::move(kept);
  for (Port& port : graph.inputs) port.node = moved[port.node];
  for (Port& port : graph.outputs) port.node = moved[port.node];
  return graph.nodes.size() < live.size();
}

size_t hash_of(const Node& node) {
  // Hash only a prefix of a constant: different weights nearly always differ within it.
  constexpr size_t kHashedBytes = 512;
  size_t hash = node.op.index();
  const auto mix = [&](size_t value) { hash = (hash ^ value) * 0x9e3779b97f4a7c15U + (hash >> 29); };
  for (const NodeId input : node.inputs) mix(input);
  for (const Expr& extent : node.type.shape) mix(extent->hash);
  if (const auto* function = node.as<op::Elementwise>()) mix(function->formula->hash);
  if (const auto* slice = node.as<op::Slice>()) {
    for (const Expr& start : slice->starts) mix(start->hash);
  }
  if (const auto* constant = node.as<op::Constant>()) {
    const std::span<std::byte> bytes = constant->value.bytes();
    mix(std::hash<std::string_view>()(
        {reinterpret_cast<const char*>(bytes.data()), std::min(bytes.size(), kHashedBytes)}));
  }
  return hash;
}

std::vector<std::shared_ptr<const Graph>*> bodies_of(Operator& op) {
  if (auto* branch = std::get_if<op::If>(&op)) return {&branch->then, &branch->otherwise};
  if (auto* loop = std::get_if<op::Loop>(&op)) return {&loop->body};
  return {};
}

std::vector<int64_t> largest_dims(const std::vector<Expr>& dims) {
  std::vector<int64_t> values;
  for (const Expr& dim : dims) values.push_back(dim->range.max);
  return values;
}

std::string to_string(const Graph& graph) {
  std::string text;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    Node node = graph[id];
    std::string line = fmt::format("%{}: {} = {}", id, to_string(node.type), to_string(node.op));
    if (!node.inputs.empty()) line += fmt::format(" (%{})", fmt::join(node.inputs, ", %"));
    if (!node.name.empty()) line += "  # " + node.name;
    text += printable(line) + '\n';
    for (const auto* body : bodies_of(node.op))
      text += "{\n  " + replace_all(to_string(**body) + "}", "\n", "\n  ") + '\n';
  }
  for (const Port& output : graph.outputs)
    text += fmt::format("output {} = %{}\n", printable(output.name), output.node);
  return text;
}

}  // namespace hone
