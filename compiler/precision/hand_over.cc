#include "compiler/precision/hand_over.h"

#include <algorithm>

#include "compiler/graph/node_kinds.h"
#include "compiler/precision/rebuild.h"

namespace hone {
namespace {

using Wish = std::optional<DType>;

// The 16-bit type in which a matmul or convolution wants this operand, if any. A matmul with odd K wants none
// for A: it copies A anyway, and rounds it on the way.
Wish wish_of_product(const Graph& graph, const Node& product, NodeId operand) {
  const auto* matmul = product.as<op::MatMul>();
  const bool copies = matmul != nullptr && product.inputs[0] == operand &&
                      !(graph[operand].type.shape.end()[matmul->transpose_a ? -2 : -1] % 2).is(0);
  return copies ? Wish() : narrow_type_of(arithmetic_of(product.op));
}

// For each node, the type that all its readers want.
std::vector<Wish> wishes_of(const Graph& graph) {
  const std::vector<std::vector<NodeId>> users = users_of(graph);
  std::vector<Wish> wishes(graph.nodes.size());
  for (auto id = static_cast<NodeId>(graph.nodes.size()); id-- > 0;) {
    std::vector<Wish> all;
    for (const NodeId user : users[id])
      all.push_back(user == kOutside       ? Wish()
                    : is_view(graph[user]) ? wishes[user]
                                           : wish_of_product(graph, graph[user], id));
    if (!all.empty() && std::ranges::count(all, all[0]) == std::ssize(all)) wishes[id] = all[0];
  }
  return wishes;
}

}  // namespace

Graph hand_over_narrow(const Graph& graph) {
  const std::vector<Wish> wishes = wishes_of(graph);
  Graph narrowed;
  rebuild(graph, narrowed, [&](NodeId id, const Node& node) {
    const NodeId copy = narrowed.add(node.op, node.inputs, node.name);
    // The parts of a concat are written in place, and a scatter has no epilogue.
    const Wish& wish = wishes[id];
    if (!wish || is_view(node) || node.as<op::Concat>() != nullptr || node.as<op::Scatter>() != nullptr)
      return copy;
    return narrowed.add(op::Elementwise{"narrow", cast(*wish, argument(0, DType::float32))}, {copy},
                        node.name);
  });
  return narrowed;
}

}  // namespace hone
