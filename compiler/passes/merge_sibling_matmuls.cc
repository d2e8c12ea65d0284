// Siblings are matmuls of the same input by different constant weights. Each becomes a slice of one wide
// matmul. If all of them have a bias, the biases are added before the slicing.
#include <algorithm>
#include <map>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

struct Sibling {
  NodeId result = 0;  // The matmul, or the add of its bias.
  NodeId product = 0;
  Tensor weights;
  std::optional<Tensor> bias;
};

struct Family {
  std::vector<Sibling> members;
  std::optional<NodeId> merged;  // In the new graph.
};

bool has_layers_weights(const Graph& graph, const std::vector<std::vector<NodeId>>& users, const Node& node) {
  // Integer matmuls are not merged, because the slice would separate each from its rescale.
  if (node.as<op::MatMul>() == nullptr || !is_float(node.type.dtype)) return false;
  const Node& weights = graph[node.inputs[1]];
  return weights.as<op::Constant>() != nullptr && weights.type.shape.size() == 2 &&
         users[node.inputs[1]].size() == 1;
}

Sibling sibling_at(const Graph& graph, const std::vector<std::vector<NodeId>>& users, NodeId id) {
  Sibling sibling{id, id, graph[graph[id].inputs[1]].as<op::Constant>()->value};
  const NodeId user = users[id].size() == 1 ? users[id][0] : kOutside;
  if (user == kOutside || !is_function(graph[user], "add") || graph[user].type != graph[id].type)
    return sibling;
  const Node& other = graph[graph[user].inputs[graph[user].inputs[0] == id ? 1 : 0]];
  const Expr& columns = graph[id].type.shape.back();
  if (other.as<op::Constant>() == nullptr || element_count(other.type.shape) != columns) return sibling;
  if (!columns.is(1) && other.type.shape.back() != columns) return sibling;
  sibling.result = user;
  sibling.bias = other.as<op::Constant>()->value.reshaped({columns->integer});
  return sibling;
}

std::vector<Family> find_families(const Graph& graph) {
  const std::vector<std::vector<NodeId>> users = users_of(graph);
  std::map<std::tuple<NodeId, bool, bool>, Family> found;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (!has_layers_weights(graph, users, graph[id])) continue;
    const auto& flags = *graph[id].as<op::MatMul>();
    found[{graph[id].inputs[0], flags.transpose_a, flags.transpose_b}].members.push_back(
        sibling_at(graph, users, id));
  }
  std::vector<Family> families;
  for (auto& [key, family] : found) {
    if (family.members.size() < 2) continue;
    if (std::ranges::any_of(family.members, [](const Sibling& member) { return !member.bias; })) {
      for (Sibling& member : family.members) member = {member.product, member.product, member.weights};
    }
    families.push_back(std::move(family));
  }
  return families;
}

NodeId merge(Rewriter& g, const Family& family, const Node& product) {
  std::vector<NodeId> weights;
  std::vector<NodeId> biases;
  for (const Sibling& member : family.members) {
    weights.push_back(g.add_constant(member.weights));
    if (member.bias) biases.push_back(g.add_constant(*member.bias));
  }
  const NodeId wide =
      g.add(product.op,
            {product.inputs[0], g.add(op::Concat{product.as<op::MatMul>()->transpose_b ? 0 : 1}, weights)});
  return biases.empty() ? wide : g.add_function("add", {wide, g.add(op::Concat{0}, biases)});
}

}  // namespace

bool merge_sibling_matmuls(Graph& graph) {
  std::vector<Family> families = find_families(graph);
  std::map<NodeId, Family*> starts;
  std::map<NodeId, std::pair<Family*, Expr>> columns;
  for (Family& family : families) {
    starts[family.members[0].product] = &family;
    Expr first = 0;
    for (const Sibling& member : family.members) {
      columns[member.result] = {&family, first};
      first = first + graph[member.product].type.shape.back();
    }
  }
  NodeId next = 0;
  return apply_rule(graph, [&](Rewriter& g, const Node& node) -> Replacement {
    const NodeId id = next++;
    if (starts.contains(id)) starts[id]->merged = merge(g, *starts[id], node);
    if (!columns.contains(id)) return {};
    const Shape& shape = node.type.shape;
    op::Slice own{Shape(shape.size(), 0), std::vector<int64_t>(shape.size(), 1), shape};
    own.starts.back() = columns[id].second;
    return g.add(own, {*columns[id].first->merged});
  });
}

}  // namespace hone
