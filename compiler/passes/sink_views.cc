// f(view(x), y) becomes view(f(x, inverse view(y))). The view that sinks is one that separates f from a
// kernel that it could fuse with. Failing that it is any transpose, which may later cancel against its
// inverse.
#include <algorithm>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

bool is_single(const Rewriter& g, NodeId id) { return element_count(g.shape(id)).is(1); }

bool is_computed(const Node& node) {
  return node.as<op::Input>() == nullptr && node.as<op::Constant>() == nullptr &&
         node.as<op::Slice>() == nullptr && node.as<op::Broadcast>() == nullptr;
}

// Whether, with reshapes and transposes skipped, this operand is the result of a kernel with no other reader.
bool could_fuse_above(const Rewriter& g, NodeId id) {
  while (g.used_once(id) && (g[id].as<op::Reshape>() != nullptr || g[id].as<op::Transpose>() != nullptr))
    id = g[id].inputs[0];
  return g.used_once(id) && is_computed(g[id]);
}

// The operand with the inverse of `view` applied. Returns nothing if no view can express that.
Replacement raised(Rewriter& g, NodeId operand, const Node& view) {
  const Shape& above = g.shape(view.inputs[0]);
  if (is_single(g, operand)) return g.reshape(operand, {});
  if (g[operand].op == view.op && g.shape(g[operand].inputs[0]) == above) return g[operand].inputs[0];

  Shape shape = g.shape(operand);
  shape.insert(shape.begin(), view.type.shape.size() - shape.size(), 1);
  if (const auto* transpose = view.as<op::Transpose>()) {
    std::vector<int64_t> inverse(shape.size());
    for (int64_t axis = 0; axis < std::ssize(inverse); ++axis) inverse[transpose->permutation[axis]] = axis;
    return g.add(op::Transpose{inverse}, {g.reshape(operand, shape)});
  }
  if (shape == view.type.shape) return g.reshape(operand, above);
  const bool by_last_axis =
      !above.empty() && above.back() == shape.back() && element_count(shape) == shape.back();
  return by_last_axis ? Replacement(g.reshape(operand, {shape.back()})) : Replacement();
}

Replacement sink(Rewriter& g, const Node& node) {
  if (node.as<op::Elementwise>() == nullptr || element_count(node.type.shape).is(1)) return {};
  const auto is_view = [&](NodeId id) {
    return (g[id].as<op::Reshape>() != nullptr || g[id].as<op::Transpose>() != nullptr) &&
           g.shape(id) == node.type.shape;
  };
  const auto parting =
      std::ranges::find_if(node.inputs, [&](NodeId id) { return is_view(id) && could_fuse_above(g, id); });
  const auto transposed = std::ranges::find_if(
      node.inputs, [&](NodeId id) { return is_view(id) && g[id].as<op::Transpose>() != nullptr; });
  const bool will_fuse = parting != node.inputs.end();
  if (!will_fuse && transposed == node.inputs.end()) return {};
  const Node& view = g[will_fuse ? *parting : *transposed];

  // The other operands get the inverse view only if that is free, or if it lets the function fuse without
  // preventing another fusion.
  std::vector<NodeId> operands;
  for (const NodeId input : node.inputs) {
    const bool free = g.constant(input) != nullptr || is_single(g, input) || g[input].op == view.op;
    const bool pays = will_fuse && !could_fuse_above(g, input) && view.as<op::Reshape>() != nullptr;
    const Replacement operand = free || pays ? raised(g, input, view) : Replacement();
    if (!operand) return {};
    operands.push_back(*operand);
  }
  return g.add(view.op, {g.add(node.op, operands)}, view.name);
}

}  // namespace

bool sink_views(Graph& graph) { return apply_rule(graph, sink); }

}  // namespace hone
