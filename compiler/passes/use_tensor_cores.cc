#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

Replacement convert(Rewriter& g, const Node& node, op::Arithmetic arithmetic) {
  Operator op = node.op;
  if (auto* attention = std::get_if<op::Attention>(&op)) {
    attention->arithmetic = arithmetic;
    return g.add(op, node.inputs);
  }
  auto* matmul = std::get_if<op::MatMul>(&op);
  auto* conv = std::get_if<op::Conv>(&op);
  if (node.type.dtype != DType::float32 || (matmul == nullptr && conv == nullptr)) return {};
  // A depthwise convolution has no reduction over channels, so it cannot use tensor cores.
  if (conv != nullptr && conv->groups > 1 && g.shape(node.inputs[1])[1].is(1)) return {};
  (matmul != nullptr ? matmul->arithmetic : conv->arithmetic) = arithmetic;
  return g.add(op, node.inputs);
}

}  // namespace

bool use_tensor_cores(Graph& graph, op::Arithmetic arithmetic) {
  return apply_rule(graph, [&](Rewriter& g, const Node& node) { return convert(g, node, arithmetic); });
}

}  // namespace hone
