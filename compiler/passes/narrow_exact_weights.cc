// Generating a token is bound by reading the weights, so halving their size nearly doubles the speed. The
// arithmetic is unchanged.
#include <algorithm>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

// Whether the constant is a matmul's weights, and is read only as such or by gathers. An embedding table that
// is also gathered from is narrowed for both readers, so that it stays one constant.
bool is_only_multiplied(const Graph& graph, NodeId weights, const std::vector<NodeId>& users) {
  int64_t products = 0;
  for (const NodeId user : users) {
    if (user == kOutside) return false;
    const Node& node = graph[user];
    const auto* matmul = node.as<op::MatMul>();
    const bool multiplies =
        matmul != nullptr && matmul->arithmetic == op::Arithmetic::plain && node.inputs[0] != weights;
    if (!multiplies && node.as<op::Gather>() == nullptr) return false;
    products += multiplies ? 1 : 0;
  }
  return products > 0;
}

std::optional<Tensor> as_bfloat16(const Tensor& weights) {
  if (weights.dtype() != DType::float32 || weights.shape().size() != 2 || weights.size() == 0) return {};
  const std::span<const uint32_t> bits = weights.elements<uint32_t>();
  if (std::ranges::any_of(bits, [](uint32_t it) { return (it & UINT16_MAX) != 0; })) return {};
  Tensor narrow(DType::bfloat16, weights.shape());
  std::ranges::transform(bits, narrow.elements<uint16_t>().begin(), [](uint32_t it) { return it >> 16; });
  return narrow;
}

}  // namespace

bool narrow_exact_weights(Graph& graph) {
  const std::vector<std::vector<NodeId>> users = users_of(graph);
  std::vector<bool> reads_narrow(graph.nodes.size());
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    Node& node = graph.nodes[id];
    const auto* constant = node.as<op::Constant>();
    const std::optional<Tensor> narrow = constant != nullptr && is_only_multiplied(graph, id, users[id])
                                             ? as_bfloat16(constant->value)
                                             : std::nullopt;
    if (!narrow) continue;
    node.op = op::Constant{*narrow};
    node.type.dtype = narrow->dtype();
    for (const NodeId user : users[id]) reads_narrow[user] = true;
  }
  size_t next = 0;
  return apply_rule(graph, [&](Rewriter& g, const Node& node) -> Replacement {
    if (!reads_narrow[next++]) return {};
    if (const auto* matmul = node.as<op::MatMul>())
      return g.add(op::MatMul{matmul->transpose_a, matmul->transpose_b, op::Arithmetic::bfloat16_weights},
                   node.inputs);
    return g.add(op::Elementwise{"widen", cast(DType::float32, argument(0, DType::bfloat16))},
                 {g.add(node.op, node.inputs)});
  });
}

}  // namespace hone
