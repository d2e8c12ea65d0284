#include <algorithm>
#include <cmath>

#include "compiler/expr/rewrite.h"
#include "compiler/passes/integer_passes.h"
#include "compiler/passes/quantized_nodes.h"

namespace hone {
namespace {

// Per-axis scales and zero points are transposed with the data.
NodeId sink_below_transpose(Rewriter& g, const Node& node, const Node& source) {
  std::vector<NodeId> inputs;
  for (const NodeId input : source.inputs) {
    Shape shape = g.shape(input);
    shape.insert(shape.begin(), node.type.shape.size() - shape.size(), 1);
    inputs.push_back(g.shape(input).empty() ? input : g.add(node.op, {g.reshape(input, shape)}));
  }
  return g.add(source.op, inputs);
}

// The maximum or minimum of no floats is an infinity, which no byte stands for.
bool may_pick_from_nothing(const Rewriter& g, const Node& node) {
  if (const auto* pool = node.as<op::Pool>()) return !op::always_meets_data(*pool, g.shape(node.inputs[0]));
  const auto* reduce = node.as<op::Reduce>();
  return reduce != nullptr && std::ranges::any_of(reduce->axes, [&](int64_t axis) {
           return least_extent(g.shape(node.inputs[0])[axis]) < 1;
         });
}

Replacement sink(Rewriter& g, const Node& node) {
  const size_t count = moved_inputs(node);
  const Node* first = count > 0 ? dequantized_bytes(g, node.inputs[0]) : nullptr;
  if (first == nullptr || may_pick_from_nothing(g, node)) return {};
  if (node.as<op::Transpose>() != nullptr) return sink_below_transpose(g, node, *first);
  const std::optional<Quantization> parameters = parameters_of(g, *first);
  if (!parameters) return {};
  std::vector<NodeId> inputs = node.inputs;
  for (NodeId& input : std::span(inputs).first(count)) {
    if (g[input].op != first->op || parameters_of(g, g[input]) != parameters) return {};
    input = g[input].inputs[0];
  }
  const DType dtype = g[inputs[0]].type.dtype;
  const std::optional<Operator> moved = for_other_data(node, [&](double value) -> std::optional<Expr> {
    const double offset = std::rint(value / parameters->scale);
    const double steps = offset + static_cast<double>(parameters->zero_point);
    const Range range = range_of(dtype);
    const bool is_negative_zero = value == 0 && std::signbit(value);
    if (offset * parameters->scale != value || is_negative_zero || steps < static_cast<double>(range.min) ||
        steps > static_cast<double>(range.max))
      return {};
    return real(steps, {dtype});
  });
  if (!moved) return {};
  return g.add(first->op,
               {g.add(*moved, inputs), g.reshape(first->inputs[1], {}), g.reshape(first->inputs[2], {})});
}

}  // namespace

bool sink_dequantize(Graph& graph) { return apply_rule(graph, sink); }

}  // namespace hone
