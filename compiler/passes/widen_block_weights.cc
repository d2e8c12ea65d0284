#include "compiler/eval/interpreter.h"
#include "compiler/graph/block_weights.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

Replacement widen(Rewriter& g, const Node& node) {
  const auto* op = node.as<op::BlockMatMul>();
  if (op == nullptr) return {};
  Definition decoding;
  std::vector<Tensor> stored;
  for (const NodeId input : std::span(node.inputs).subspan(kBlockCodes)) {
    if (g.constant(input) == nullptr) return {};
    decoding.inputs.push_back(g[input].type);
    stored.push_back(*g.constant(input));
  }
  const Shape& data = g.shape(node.inputs[0]);
  decoding.add(map_stage({node.type.shape.back(), data.back()}, [&](const Indices& i) {
    return decoded_weight(decoding, 0, {i[0]}, i[1], op->bits, op->block);
  }));
  const NodeId rows = data.size() == 1 ? g.reshape(node.inputs[0], {1, data[0]}) : node.inputs[0];
  return g.reshape(g.add(op::MatMul{.transpose_b = true}, {rows, g.add_constant(evaluate(decoding, stored))}),
                   node.type.shape);
}

}  // namespace

bool widen_block_weights(Graph& graph) {
  bool changed = false;
  for (Node& node : graph.nodes) {
    for (auto* body : bodies_of(node.op)) {
      Graph own = **body;
      if (!widen_block_weights(own)) continue;
      *body = std::make_shared<const Graph>(std::move(own));
      changed = true;
    }
  }
  return apply_rule(graph, widen) || changed;
}

}  // namespace hone
