#include <cmath>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

bool is_all(const Rewriter& g, NodeId id, double value) {
  if (g[id].as<op::Broadcast>() != nullptr) return is_all(g, g[id].inputs[0], value);
  const Tensor* tensor = g.constant(id);
  if (tensor == nullptr) return false;
  for (int64_t i = 0; i < tensor->size(); ++i) {
    if (tensor->real_at(i) != value || std::signbit(tensor->real_at(i)) != std::signbit(value)) return false;
  }
  return true;
}

// Whether adding `addend` leaves `id` unchanged. Adding +0 turns -0 into +0, which a division can reveal, so
// it is dropped only where -0 cannot occur: in integers, and after a GEMM, whose accumulators start at +0.
bool ignores_addend(const Rewriter& g, NodeId id, NodeId addend) {
  const bool has_no_negative_zero =
      !is_float(g[id].type.dtype) || g[id].as<op::MatMul>() != nullptr || g[id].as<op::Conv>() != nullptr;
  return is_all(g, addend, -0.0) || (has_no_negative_zero && is_all(g, addend, 0));
}

// The operand that the node's result equals, apart from broadcasting.
Replacement same_as(const Rewriter& g, const Node& node) {
  const std::vector<NodeId>& in = node.inputs;
  if (node.as<op::Elementwise>()->formula == argument(0, node.type.dtype)) return in[0];
  const bool adds = is_function(node, "add");
  const bool multiplies = is_function(node, "mul");
  if ((adds && ignores_addend(g, in[1], in[0])) || (multiplies && is_all(g, in[0], 1))) return in[1];
  if ((adds && ignores_addend(g, in[0], in[1])) || (is_function(node, "sub") && is_all(g, in[1], 0)))
    return in[0];
  if ((multiplies || is_function(node, "div") || is_function(node, "pow")) && is_all(g, in[1], 1))
    return in[0];
  if (is_function(node, "where") && is_all(g, in[0], 1)) return in[1];
  if (is_function(node, "where") && is_all(g, in[0], 0)) return in[2];
  if (is_function(node, "relu") && g.function(in[0], "relu") != nullptr) return in[0];
  for (const char* involution : {"neg", "not"}) {
    if (is_function(node, involution) && g.function(in[0], involution) != nullptr) return g[in[0]].inputs[0];
  }
  return {};
}

Replacement as_product(Rewriter& g, const Node& node) {
  const std::vector<NodeId>& in = node.inputs;
  if (is_function(node, "mul") && in[0] == in[1]) return g.add_function("square", {in[0]});
  if (!is_function(node, "pow")) return {};
  if (is_all(g, in[1], 2)) return g.add_function("square", {in[0]});
  if (is_all(g, in[1], 3)) return g.add_function("mul", {g.add_function("square", {in[0]}), in[0]});
  if (is_all(g, in[1], -1)) return g.add_function("reciprocal", {in[0]});
  return {};
}

// (x + a) + b becomes x + (a + b) for constants a and b. This is exact for integers, whose addition wraps.
Replacement gather_constants(Rewriter& g, const Node& node) {
  if (!is_function(node, "add") || is_float(node.type.dtype) || g.constant(node.inputs[1]) == nullptr)
    return {};
  const Node* inner = g.function(node.inputs[0], "add");
  if (inner == nullptr || g.constant(inner->inputs[1]) == nullptr) return {};
  return g.add(node.op, {inner->inputs[0], g.add(node.op, {inner->inputs[1], node.inputs[1]})});
}

// Replaces an addend that is all +0, such as an attention mask that hides nothing, with a scalar zero. The
// add must stay because of -0, but the tensor need not be read.
Replacement add_one_zero(Rewriter& g, const Node& node) {
  for (size_t side = 0; is_function(node, "add") && side < 2; ++side) {
    if (!g.shape(node.inputs[side]).empty() && is_all(g, node.inputs[side], 0))
      return g.add(node.op, {node.inputs[1 - side], g.add_constant(Tensor(node.type.dtype, {}))});
  }
  return {};
}

Replacement simplify(Rewriter& g, const Node& node) {
  if (node.as<op::Elementwise>() == nullptr) return {};
  Replacement simpler = same_as(g, node);
  if (!simpler) simpler = add_one_zero(g, node);
  if (!simpler) simpler = as_product(g, node);
  if (!simpler) simpler = gather_constants(g, node);
  if (!simpler || g.shape(*simpler) == node.type.shape) return simpler;
  return g.add(op::Broadcast{node.type.shape}, {*simpler});
}

}  // namespace

bool simplify_arithmetic(Graph& graph) { return apply_rule(graph, simplify); }

}  // namespace hone
