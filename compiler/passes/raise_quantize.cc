#include <algorithm>

#include "compiler/graph/functions.h"
#include "compiler/passes/integer_passes.h"
#include "compiler/passes/quantized_nodes.h"

namespace hone {
namespace {

// Applies the quantise or dequantise `like` to another input. Its parameters are per-tensor, and are reshaped
// to rank 0 so that they suit an input of any rank.
NodeId applied_to(Rewriter& g, const Node& like, NodeId input) {
  return g.add(like.op, {input, g.reshape(like.inputs[1], {}), g.reshape(like.inputs[2], {})});
}

// Whether the node is a quantise, or is computed from quantises by reshapes, transposes, concats and
// max-pools alone, and each node on the way has a single reader.
bool comes_from_quantize(const Rewriter& g, NodeId id) {
  const Node& node = g[id];
  if (!g.used_once(id)) return false;
  if (is_function(node, "quantize")) return true;
  const bool keeps = node.as<op::Reshape>() != nullptr || node.as<op::Transpose>() != nullptr ||
                     node.as<op::Concat>() != nullptr || node.as<op::Pool>() != nullptr;
  return keeps && moved_inputs(node) > 0 &&
         std::ranges::all_of(node.inputs, [&](NodeId input) { return comes_from_quantize(g, input); });
}

// Moves a dequantise-quantise pair (a change of scale) above the node that moves its bytes, so that it can
// fuse into the kernel that quantises them. Both roundings are kept: merging them would often be one step
// off, which a finer scale later on turns into many steps.
Replacement raise_rescale(Rewriter& g, const Node& node, const Node& source) {
  const Node& above = g[source.inputs[0]];
  if (is_function(above, "quantize") || !parameters_of(g, source) || !g.used_once(node.inputs[0]) ||
      !comes_from_quantize(g, source.inputs[0]))
    return {};
  std::vector<NodeId> inputs = above.inputs;
  for (NodeId& input : inputs) input = applied_to(g, node, applied_to(g, source, input));
  return g.add(above.op, inputs, above.name);
}

// Moves the quantise above a node that only moves or selects elements. Slices and gathers are excluded,
// because their inputs have more elements to quantise.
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
  // A ReLU would stop the quantise from reaching a concat's inputs, so the quantise goes first. On quantised
  // values a ReLU is a maximum with the zero point.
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
