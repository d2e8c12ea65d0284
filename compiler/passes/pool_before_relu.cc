#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

// Whether no window can lie wholly in the padding. Such a window gives minus infinity if the pool follows the
// ReLU, but zero if it precedes it.
bool always_meets_data(const op::Pool& pool) {
  for (size_t k = 0; k < pool.kernel.size(); ++k) {
    const int64_t pad = std::max(pool.window.pads_before[k], pool.window.pads_after[k]);
    if (pad >= pool.kernel[k] || (pad > 0 && pool.window.dilations[k] > 1)) return false;
  }
  return true;
}

Replacement swap(Rewriter& g, const Node& node) {
  const auto* pool = node.as<op::Pool>();
  if (pool == nullptr || pool->kind != op::PoolKind::max || !always_meets_data(*pool)) return {};
  const Node* relu = g.function(node.inputs[0], "relu");
  if (relu == nullptr || !g.used_once(node.inputs[0])) return {};
  return g.add(relu->op, {g.add(*pool, relu->inputs)}, relu->name);
}

}  // namespace

bool pool_before_relu(Graph& graph) { return apply_rule(graph, swap); }

}  // namespace hone
