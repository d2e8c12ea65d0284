#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

// A processor's instruction takes pairs along k, of constant weights. Depthwise convolutions have none, and
// Winograd's algorithm saves more than it does.
bool gains_from_bfloat16(const Rewriter& g, const Node& node) {
  if (g.constant(node.inputs[1]) == nullptr) return false;
  const Shape& weights = g.shape(node.inputs[1]);
  if (const auto* matmul = node.as<op::MatMul>())
    return (weights.end()[matmul->transpose_b ? -1 : -2] % 2).is(0);
  return (weights[1] % 2).is(0) && !op::is_plain_3x3(*node.as<op::Conv>(), weights);
}

bool gains_from_tensor_cores(const Rewriter& g, const Node& node) {
  const auto* conv = node.as<op::Conv>();
  return conv == nullptr || conv->groups == 1 || !g.shape(node.inputs[1])[1].is(1);
}

Replacement convert(Rewriter& g, const Node& node, op::Arithmetic arithmetic) {
  Operator op = node.op;
  auto* matmul = std::get_if<op::MatMul>(&op);
  auto* conv = std::get_if<op::Conv>(&op);
  if (node.type.dtype != DType::float32 || (matmul == nullptr && conv == nullptr)) return {};
  if (!(arithmetic == op::Arithmetic::bfloat16 ? gains_from_bfloat16 : gains_from_tensor_cores)(g, node))
    return {};
  (matmul != nullptr ? matmul->arithmetic : conv->arithmetic) = arithmetic;
  return g.add(op, node.inputs);
}

}  // namespace

bool lower_precision(Graph& graph, op::Arithmetic arithmetic) {
  return apply_rule(graph, [&](Rewriter& g, const Node& node) { return convert(g, node, arithmetic); });
}

}  // namespace hone
