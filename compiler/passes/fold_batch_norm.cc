// (product + bias) * scale + shift becomes product(weights * scale) + (bias * scale + shift), where the
// product is a convolution or a matmul. The scale and the shift are folded by separate rewrites.
#include <algorithm>
#include <cmath>

#include "compiler/graph/node_kinds.h"
#include "compiler/graph/shapes.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

// A convolution or matmul whose result has one reader, and the constant bias that is added to it, if any.
struct Layer {
  NodeId product = 0;
  std::optional<NodeId> bias;
};

std::optional<Layer> layer_at(const Rewriter& g, NodeId id) {
  if (!g.used_once(id)) return {};
  if (is_product(g[id])) return Layer{id};
  const Node* sum = g.function(id, "add");
  for (size_t side = 0; sum != nullptr && side < 2; ++side) {
    const NodeId product = sum->inputs[side];
    const NodeId bias = sum->inputs[1 - side];
    if (is_product(g[product]) && g.used_once(product) && g.constant(bias) != nullptr &&
        g.shape(product) == sum->type.shape) {
      return Layer{product, bias};
    }
  }
  return {};
}

// Whether the scale is safe to fold. Scaling a sum's terms by zero or infinity, or until they overflow, can
// give NaN where scaling the sum does not.
bool is_ordinary(const Tensor& scale) {
  constexpr double kMost = 1e12;
  for (int64_t i = 0; i < scale.size(); ++i) {
    const double size = std::abs(scale.real_at(i));
    if (std::isnan(size) || size > kMost || size < 1 / kMost) return false;
  }
  return true;
}

double largest_in(const Tensor& values) {
  double largest = 0;
  if (values.dtype() == DType::float32) {
    for (const float value : values.elements<float>()) largest = std::max<double>(largest, std::abs(value));
  } else {
    for (const double value : values.elements<double>()) largest = std::max(largest, std::abs(value));
  }
  return largest;
}

// Whether weights of this magnitude neither overflow nor underflow under any scale that `is_ordinary`.
bool is_moderate(double largest_weight) { return largest_weight < 1e12 && largest_weight > 1e-12; }

// Adding a large constant rounds the product, and models do that on purpose: (x + 1.5 * 2^23) - 1.5 * 2^23 is
// round(x). So a constant may be reassociated only if it is small, both absolutely and relative to the
// weights.
bool may_regroup(const Tensor& constant, double largest_weight) {
  return largest_in(constant) <= std::min(256.0, 1024 * largest_weight);
}

// The scale, reshaped to broadcast against the weights. Returns nothing unless it varies only along the
// output channels.
Replacement scale_for_weights(Rewriter& g, const Node& product, NodeId scale) {
  const auto* matmul = product.as<op::MatMul>();
  const size_t rank = product.type.shape.size();
  Shape shape = g.shape(scale);
  shape.insert(shape.begin(), rank - shape.size(), 1);
  const Expr channels = shape[matmul != nullptr ? rank - 1 : 1];
  if (element_count(shape) != channels) return {};
  if (matmul != nullptr) return g.reshape(scale, matmul->transpose_b ? Shape{channels, 1} : Shape{channels});
  Shape by_output(rank, 1);
  by_output[0] = channels;
  return g.reshape(scale, by_output);
}

Replacement fold_operand(Rewriter& g, const Node& node, size_t side) {
  const NodeId constant = node.inputs[1 - side];
  const std::optional<Layer> layer = layer_at(g, node.inputs[side]);
  if (!layer || g.constant(constant) == nullptr || g.shape(node.inputs[side]) != node.type.shape) return {};
  const Node& product = g[layer->product];
  const NodeId weights = product.inputs[1];
  const std::string& function = node.as<op::Elementwise>()->name;
  const bool shifts = function == "add" || function == "sub";
  if (g.constant(weights) == nullptr || (shifts && !layer->bias)) return {};
  const double largest_weight = largest_in(*g.constant(weights));
  if (layer->bias && !may_regroup(*g.constant(*layer->bias), largest_weight)) return {};
  if (shifts) {
    const auto size = [&](NodeId id) { return g.constant(id)->size(); };
    const Expr joined = element_count(broadcast_shapes(g.shape(*layer->bias), g.shape(constant)));
    if (joined->integer > std::max(size(*layer->bias), size(constant)) ||
        !may_regroup(*g.constant(constant), largest_weight))
      return {};
    return g.add_function("add", {layer->product, g.add_function(function, {*layer->bias, constant})});
  }

  if (!g.used_once(weights) || !is_ordinary(*g.constant(constant)) || !is_moderate(largest_weight)) return {};
  const Replacement scale = scale_for_weights(g, product, constant);
  if (!scale) return {};
  const NodeId scaled =
      g.add(product.op, {product.inputs[0], g.add_function(function, {weights, *scale})}, product.name);
  return layer->bias ? g.add_function("add", {scaled, g.add_function(function, {*layer->bias, constant})})
                     : scaled;
}

Replacement fold(Rewriter& g, const Node& node) {
  if (node.type.dtype != DType::float32 && node.type.dtype != DType::float64) return {};
  const bool commutes = is_function(node, "add") || is_function(node, "mul");
  if (!commutes && !is_function(node, "sub") && !is_function(node, "div")) return {};
  const Replacement folded = fold_operand(g, node, 0);
  return folded || !commutes ? folded : fold_operand(g, node, 1);
}

// Marks the nodes whose results reach a discontinuous function, such as floor, before another convolution or
// matmul. Those are not folded: for whole numbers floor(x w / 41) is exact, and floor(x (w / 41)) is not. A
// quantise does not count, because its result may be one step off.
std::vector<bool> find_reaching_jumps(const Graph& graph) {
  std::vector<bool> reaches(graph.nodes.size());
  for (auto id = static_cast<NodeId>(reaches.size()); id-- > 0;) {
    const Node& node = graph[id];
    if (is_product(node) || is_function(node, "quantize") || !(reaches[id] || has_jumps(node))) continue;
    for (const NodeId input : node.inputs)
      reaches[input] = reaches[input] || is_float(graph[input].type.dtype);
  }
  return reaches;
}

}  // namespace

bool fold_batch_norm(Graph& graph) {
  const std::vector<bool> reaches_jump = find_reaching_jumps(graph);
  size_t next = 0;
  return apply_rule(graph, [&](Rewriter& g, const Node& node) {
    return reaches_jump[next++] ? Replacement() : fold(g, node);
  });
}

}  // namespace hone
