#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

// A window that lies wholly in the padding gives minus infinity if the pool follows the ReLU, but zero if it
// precedes it.
Replacement swap(Rewriter& g, const Node& node) {
  const auto* pool = node.as<op::Pool>();
  if (pool == nullptr || pool->kind != op::PoolKind::max) return {};
  if (!op::always_meets_data(*pool, g.shape(node.inputs[0]))) return {};
  const Node* relu = g.function(node.inputs[0], "relu");
  if (relu == nullptr || !g.used_once(node.inputs[0])) return {};
  return g.add(relu->op, {g.add(*pool, relu->inputs)}, relu->name);
}

}  // namespace

bool pool_before_relu(Graph& graph) { return apply_rule(graph, swap); }

}  // namespace hone
