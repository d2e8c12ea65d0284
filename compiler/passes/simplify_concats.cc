#include "compiler/graph/shapes.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

// If the two nodes are slices of one tensor that are adjacent along `axis`, one slice that covers both.
Replacement joined(Rewriter& g, NodeId first, NodeId second, int64_t axis) {
  const auto* left = g[first].as<op::Slice>();
  const auto* right = g[second].as<op::Slice>();
  if (left == nullptr || right == nullptr || g[first].inputs != g[second].inputs ||
      left->steps != right->steps)
    return {};
  std::vector<Expr> next = left->starts;
  next[axis] = next[axis] + left->shape[axis] * left->steps[axis];
  if (next != right->starts) return {};
  op::Slice both = *left;
  both.shape[axis] = left->shape[axis] + right->shape[axis];
  return g.add(both, g[first].inputs);
}

Replacement simplify_concat(Rewriter& g, const Node& node, int64_t axis) {
  std::vector<NodeId> parts;
  const auto append = [&](NodeId part) {
    if (g.shape(part)[axis].is(0)) return;
    const Replacement both = parts.empty() ? Replacement() : joined(g, parts.back(), part, axis);
    if (both) parts.pop_back();
    parts.push_back(both.value_or(part));
  };
  for (const NodeId input : node.inputs) {
    const bool nested = g[input].op == node.op && g.used_once(input) &&
                        parts.size() + g[input].inputs.size() + node.inputs.size() <= kWidestConcat;
    for (const NodeId part : nested ? g[input].inputs : std::vector{input}) append(part);
  }
  if (parts.empty() || parts == node.inputs) return {};
  return parts.size() == 1 ? parts[0] : g.add(node.op, parts);
}

// A slice that lies within one input of a concat reads that input.
Replacement slice_of_concat(Rewriter& g, op::Slice slice, const Node& concat, int64_t axis) {
  if (slice.steps[axis] < 0) return {};
  for (const NodeId part : concat.inputs) {
    const Expr last = slice.starts[axis] + (slice.shape[axis] - 1) * slice.steps[axis];
    if ((slice.starts[axis] >= 0 && last < g.shape(part)[axis]).is(1)) return g.add(slice, {part});
    slice.starts[axis] = slice.starts[axis] - g.shape(part)[axis];
  }
  return {};
}

Replacement simplify(Rewriter& g, const Node& node) {
  if (const auto* concat = node.as<op::Concat>()) return simplify_concat(g, node, concat->axis);
  const auto* slice = node.as<op::Slice>();
  const auto* source = slice != nullptr ? g[node.inputs[0]].as<op::Concat>() : nullptr;
  return source != nullptr ? slice_of_concat(g, *slice, g[node.inputs[0]], source->axis) : Replacement();
}

}  // namespace

bool simplify_concats(Graph& graph) { return apply_rule(graph, simplify); }

}  // namespace hone
