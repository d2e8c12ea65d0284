#include <algorithm>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

// If the operand is a transpose that moves the innermost axis to second last, removes that swap, so that the
// operand's rows are contiguous. Returns whether it did, in which case the caller flips the matmul's flag.
bool untranspose(Rewriter& g, NodeId& operand) {
  const auto* transpose = g[operand].as<op::Transpose>();
  if (transpose == nullptr) return false;
  std::vector<int64_t> permutation = transpose->permutation;
  const size_t last = permutation.size() - 1;
  if (permutation[last - 1] != static_cast<int64_t>(last)) return false;
  std::swap(permutation[last - 1], permutation[last]);
  const NodeId source = g[operand].inputs[0];
  operand = std::ranges::is_sorted(permutation)
                ? source
                : g.add(op::Transpose{permutation}, {source}, g[operand].name);
  return true;
}

Replacement fold(Rewriter& g, const Node& node) {
  if (const auto* matmul = node.as<op::MatMul>()) {
    std::vector<NodeId> inputs = node.inputs;
    const bool a = untranspose(g, inputs[0]);
    const bool b = untranspose(g, inputs[1]);
    if (a || b)
      return g.add(op::MatMul{matmul->transpose_a != a, matmul->transpose_b != b, matmul->arithmetic},
                   inputs);
  }
  return {};
}

}  // namespace

bool fold_transposes_into_matmuls(Graph& graph) { return apply_rule(graph, fold); }

bool fold_transposes_of_tied_weights(Graph& graph) {
  return apply_rule(graph, [](Rewriter& g, const Node& node) -> Replacement {
    if (node.as<op::MatMul>() == nullptr || g[node.inputs[1]].as<op::Transpose>() == nullptr) return {};
    const NodeId weights = g[node.inputs[1]].inputs[0];
    return g.constant(weights) != nullptr && !g.used_once(weights) ? fold(g, node) : Replacement();
  });
}

}  // namespace hone
