#include <algorithm>

#include "compiler/graph/functions.h"
#include "compiler/passes/integer_passes.h"
#include "compiler/passes/quantized_nodes.h"

namespace hone {
namespace {

// The quantise or dequantise `like`, of another input. Its parameters hold for the whole tensor, and lose
// their axes so that they suit any rank.
NodeId applied_to(Rewriter& g, const Node& like, NodeId input) {
  return g.add(like.op, {input, g.reshape(like.inputs[1], {}), g.reshape(like.inputs[2], {})});
}

// Whether only it reads what a quantise has written, by way of nodes that keep all of that or pool it.
bool comes_from_quantize(const Rewriter& g, NodeId id) {
  const Node& node = g[id];
  if (!g.used_once(id)) return false;
  if (is_function(node, "quantize")) return true;
  const bool keeps = node.as<op::Reshape>() != nullptr || node.as<op::Transpose>() != nullptr ||
                     node.as<op::Concat>() != nullptr || node.as<op::Pool>() != nullptr;
  return keeps && moved_inputs(node) > 0 &&
         std::ranges::all_of(node.inputs, [&](NodeId input) { return comes_from_quantize(g, input); });
}

// A change of scale goes above the node that moves its bytes, and joins the kernel that quantises them. The
// two stay two roundings: one would often be a step off, which a finer scale further on turns into many.
Replacement raise_rescale(Rewriter& g, const Node& node, const Node& source) {
  const Node& above = g[source.inputs[0]];
  if (is_function(above, "quantize") || !parameters_of(g, source) || !g.used_once(node.inputs[0]) ||
      !comes_from_quantize(g, source.inputs[0]))
    return {};
  std::vector<NodeId> inputs = above.inputs;
  for (NodeId& input : inputs) input = applied_to(g, node, applied_to(g, source, input));
  return g.add(above.op, inputs, above.name);
}

// Not above a slice or a gather, where it would have more elements to quantise.
Replacement raise_above_move(Rewriter& g, const Node& node, const Node& above) {
  const bool keeps_few = above.as<op::Slice>() != nullptr || kind_of(above.op) == Kind::gather;
  if (moved_inputs(above) == 0 || keeps_few || !g.used_once(node.inputs[0])) return {};
  std::vector<NodeId> inputs = above.inputs;
  for (NodeId& input : inputs) input = applied_to(g, node, input);
  const std::optional<Operator> moved = for_other_data(above, [&](double value) -> std::optional<Expr> {
    const std::optional<Tensor> steps =
        value_of(g, applied_to(g, node, add_scalar(g, DType::float32, value)));
    return steps ? std::optional(constant_at(*steps, 0)) : std::nullopt;
  });
  return moved ? Replacement(g.add(*moved, inputs, above.name)) : Replacement();
}

Replacement raise(Rewriter& g, const Node& node) {
  const std::optional<Quantization> parameters =
      is_function(node, "quantize") ? parameters_of(g, node) : std::nullopt;
  if (!parameters) return {};
  if (const Node* source = dequantized_bytes(g, node.inputs[0])) {
    const bool cancels = g[source->inputs[0]].type == node.type && parameters_of(g, *source) == parameters;
    if (cancels) return source->inputs[0];
    return raise_rescale(g, node, *source);
  }
  const Node& above = g[node.inputs[0]];
  // A ReLU would keep it from a concat's parts. On bytes that is a maximum with the zero point.
  if (is_function(above, "relu") && g[above.inputs[0]].as<op::Concat>() != nullptr &&
      g.used_once(node.inputs[0])) {
    const NodeId zero = add_scalar(g, node.type.dtype, static_cast<double>(parameters->zero_point));
    return g.add_function("max", {g.add(node.op, {above.inputs[0], node.inputs[1], node.inputs[2]}), zero});
  }
  return raise_above_move(g, node, above);
}

}  // namespace

bool raise_quantize(Graph& graph) { return apply_rule(graph, raise); }

}  // namespace hone
