#include <algorithm>

#include "compiler/passes/integer_passes.h"
#include "compiler/passes/quantized_nodes.h"

namespace hone {
namespace {

Replacement sink_flip(Rewriter& g, const Node& node) {
  const size_t count = moved_inputs(node);
  std::vector<NodeId> inputs = node.inputs;
  if (count == 0 || node.type.dtype != DType::int8) return {};
  for (NodeId& input : std::span(inputs).first(count)) {
    if (g.function(input, "flip") == nullptr) return {};
    input = g[input].inputs[0];
  }
  const auto moved = for_other_data(node, [](double value) { return real(value + 128, {DType::uint8}); });
  return g.add(flip_function(DType::uint8), {g.add(moved.value_or(node.op), inputs)});
}

Replacement convert(Rewriter& g, const Node& node) {
  std::vector<NodeId> inputs = node.inputs;
  if (inputs.empty() || g.constant(inputs[0]) != nullptr) return {};
  if (is_function(node, "quantize") && node.type.dtype == DType::int8) {
    const Ties ties = quantizes_to_even(node) ? Ties::to_even : Ties::away_from_zero;
    inputs[2] = g.add_function("add", {inputs[2], add_scalar(g, DType::int32, 128)});
    return g.add(flip_function(DType::uint8), {g.add(quantize_function(DType::uint8, ties), inputs)});
  }
  const bool centres = is_function(node, "centre");
  if ((centres || is_function(node, "dequantize")) && g[inputs[0]].type.dtype == DType::int8) {
    std::tie(inputs[0], inputs.back()) = flip(g, inputs[0], inputs.back());
    return g.add(centres ? centre_function(DType::uint8) : dequantize_function(DType::uint8), inputs);
  }
  return sink_flip(g, node);
}

}  // namespace

bool make_unsigned(Graph& graph) { return apply_rule(graph, convert); }

}  // namespace hone
