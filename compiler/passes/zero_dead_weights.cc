// Weight decay leaves the weights and biases of unused channels denormal: a tenth of those in PaddleOCR's
// detector. An Intel processor takes about a hundred times as long to multiply by one.
//
// Beside ordinary weights they are far below a sum's rounding error. But a logarithm, a division or the
// caller could still tell them from zero, so they go only from layers whose results reach nothing but later
// layers.
#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

// A weight is dead below the first, in a tensor whose largest is above the second. The first is above the
// denormals, because sums of such weights times small activations are denormal too.
constexpr float kDead = 0x1p-110F;
constexpr float kAlive = 0x1p-30F;

bool is_product(const Node& node) {
  return node.as<op::Conv>() != nullptr || node.as<op::MatMul>() != nullptr;
}

// Whether a tiny change in this input makes only a tiny change in the result.
bool is_gentle(const Node& node, NodeId input) {
  constexpr auto kGentle = std::to_array<std::string_view>(
      {"add", "sub", "mul", "square", "max", "min", "clip", "relu", "prelu", "leaky_relu", "sigmoid",
       "hard_sigmoid", "silu", "hard_swish", "gelu", "gelu_tanh", "tanh", "erf"});
  if (const auto* function = node.as<op::Elementwise>())
    return function->name == "div" ? node.inputs[1] != input
                                   : std::ranges::count(kGentle, function->name) > 0;
  const auto* compute = node.as<op::Compute>();
  return compute == nullptr || compute->name == "resize" || compute->name == "interleave";
}

// For each node, whether all paths from it reach a product by gentle steps.
std::vector<bool> find_hidden(const Graph& graph) {
  const std::vector<std::vector<NodeId>> users = users_of(graph);
  std::vector<bool> hidden(graph.nodes.size());
  for (auto id = static_cast<NodeId>(hidden.size()); id-- > 0;) {
    hidden[id] = std::ranges::all_of(users[id], [&](NodeId user) {
      return user != kOutside && (is_product(graph[user]) || (hidden[user] && is_gentle(graph[user], id)));
    });
  }
  return hidden;
}

std::optional<Tensor> without_dead(const Tensor* weights) {
  if (weights == nullptr || weights->dtype() != DType::float32) return {};
  const std::span<const float> values = weights->elements<float>();
  const auto is_dead = [](float value) { return value != 0 && std::abs(value) < kDead; };
  if (std::ranges::none_of(values, is_dead) ||
      std::ranges::none_of(values, [](float value) { return std::abs(value) > kAlive; }))
    return {};
  Tensor kept(DType::float32, weights->shape());
  std::ranges::replace_copy_if(values, kept.elements<float>().begin(), is_dead, 0.0F);
  return kept;
}

}  // namespace

bool zero_dead_weights(Graph& graph) {
  const std::vector<bool> hidden = find_hidden(graph);
  size_t next = 0;
  return apply_rule(graph, [&](Rewriter& g, const Node& node) -> Replacement {
    const bool adds_bias = is_function(node, "add") && is_product(g[node.inputs[0]]);
    if (!hidden[next++] || (!is_product(node) && !adds_bias)) return {};
    const std::optional<Tensor> kept = without_dead(g.constant(node.inputs[1]));
    return kept ? Replacement(g.add(node.op, {node.inputs[0], g.add_constant(*kept)})) : Replacement();
  });
}

}  // namespace hone
