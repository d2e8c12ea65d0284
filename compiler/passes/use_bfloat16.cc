#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

// The instruction takes pairs along k. Depthwise convolutions have none, and Winograd's algorithm saves more
// than it does.
bool gains(const op::Conv& conv, const Shape& weights) {
  return (weights[1] % 2).is(0) && !op::is_plain_3x3(conv, weights);
}

Replacement convert(Rewriter& g, const Node& node) {
  if (node.type.dtype != DType::float32 || node.inputs.size() != 2 || g.constant(node.inputs[1]) == nullptr)
    return {};
  const Shape& weights = g.shape(node.inputs[1]);
  Operator op = node.op;
  if (auto* matmul = std::get_if<op::MatMul>(&op);
      matmul != nullptr && (weights.end()[matmul->transpose_b ? -1 : -2] % 2).is(0))
    matmul->arithmetic = op::Arithmetic::bfloat16;
  if (auto* conv = std::get_if<op::Conv>(&op); conv != nullptr && gains(*conv, weights))
    conv->arithmetic = op::Arithmetic::bfloat16;
  return arithmetic_of(op) == op::Arithmetic::bfloat16 ? Replacement(g.add(op, node.inputs)) : Replacement();
}

}  // namespace

bool use_bfloat16(Graph& graph) { return apply_rule(graph, convert); }

}  // namespace hone
