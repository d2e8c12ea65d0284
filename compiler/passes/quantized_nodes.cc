#include "compiler/passes/quantized_nodes.h"

#include <algorithm>

#include "compiler/eval/interpreter.h"

namespace hone {

const Node* dequantized_bytes(const Rewriter& g, NodeId id) {
  const Node* node = g.function(id, "dequantize");
  return node != nullptr && is_8_bit(g[node->inputs[0]].type.dtype) ? node : nullptr;
}

bool quantizes_to_even(const Node& node) {
  return is_function(node, "quantize") && node.op == Operator(quantize_function(node.type.dtype));
}

std::optional<Quantization> parameters_of(const Rewriter& g, const Node& node) {
  const std::optional<double> scale = g.scalar(node.inputs[1]);
  const std::optional<double> zero_point = g.scalar(node.inputs[2]);
  if (!scale || !zero_point || g.shape(node.inputs[0]) != node.type.shape) return {};
  return Quantization{*scale, static_cast<int64_t>(*zero_point)};
}

std::optional<Tensor> value_of(const Rewriter& g, NodeId id) {
  if (g.constant(id) != nullptr) return *g.constant(id);
  if (g[id].as<op::Elementwise>() == nullptr) return {};
  std::vector<Tensor> inputs;
  std::vector<TensorType> types;
  for (const NodeId input : g[id].inputs) {
    if (g.constant(input) == nullptr) return {};
    inputs.push_back(*g.constant(input));
    types.push_back(g[input].type);
  }
  const Definition definition = define(g[id].op, types);
  return reads_dimensions(definition) ? std::nullopt : std::optional(evaluate(definition, inputs));
}

NodeId add_scalar(Rewriter& g, DType dtype, double value) {
  Tensor tensor(dtype, {});
  tensor.set_real(0, value);
  return g.add_constant(tensor);
}

size_t moved_inputs(const Node& node) {
  if (node.as<op::Concat>() != nullptr) return node.inputs.size();
  const auto* pool = node.as<op::Pool>();
  const auto* reduce = node.as<op::Reduce>();
  const bool picks =
      (pool != nullptr && pool->kind == op::PoolKind::max) ||
      (reduce != nullptr && (reduce->reduction == Reduction::max || reduce->reduction == Reduction::min));
  return picks || node.as<op::Reshape>() != nullptr || node.as<op::Transpose>() != nullptr ||
                 node.as<op::Slice>() != nullptr || node.as<op::Pad>() != nullptr ||
                 kind_of(node.op) == Kind::gather
             ? 1
             : 0;
}

std::optional<Operator> for_other_data(const Node& node,
                                       const std::function<std::optional<Expr>(double)>& convert) {
  const auto* pad = node.as<op::Pad>();
  if (pad == nullptr || pad->mode != op::PadMode::constant) return node.op;
  const Expr& old = pad->value;
  const std::optional<Expr> value =
      convert(old.defined() ? static_cast<double>(old->integer) + old->real : 0);
  if (!value) return {};
  return op::Pad{pad->before, pad->after, pad->mode, *value};
}

std::pair<NodeId, NodeId> flip(Rewriter& g, NodeId bytes, NodeId zero_point) {
  const DType dtype = g[bytes].type.dtype;
  const NodeId moved =
      g.add_function("add", {zero_point, add_scalar(g, DType::int32, dtype == DType::int8 ? 128 : -128)});
  const std::optional<Tensor> known = value_of(g, moved);
  return {g.function(bytes, "flip") != nullptr ? g[bytes].inputs[0] : g.add(flip_function(dtype), {bytes}),
          known ? g.add_constant(*known) : moved};
}

}  // namespace hone
