#include "compiler/graph/functions.h"
#include "compiler/graph/shapes.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

Replacement inline_into(Rewriter& g, const Node& node) {
  const auto* function = node.as<op::Elementwise>();
  if (function == nullptr || function->name == kRescale) return {};
  std::vector<NodeId> kept;
  std::vector<Expr> values;
  Shape shape;
  for (const NodeId input : node.inputs) {
    if (g.scalar(input)) {
      values.push_back(constant_at(*g.constant(input), 0));
    } else {
      values.push_back(argument(std::ssize(kept), g[input].type.dtype));
      kept.push_back(input);
      shape = broadcast_shapes(shape, g.shape(input));
    }
  }
  if (kept.size() == node.inputs.size() || kept.empty() || shape != node.type.shape) return {};
  return g.add(op::Elementwise{function->name, apply_formula(*function, values)}, kept);
}

}  // namespace

bool inline_scalars(Graph& graph) { return apply_rule(graph, inline_into); }

}  // namespace hone
