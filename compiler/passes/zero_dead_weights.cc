// Weight decay leaves the weights and biases of unused channels denormal: a tenth of those in PaddleOCR's
// detector. An Intel processor takes about a hundred times as long to multiply by a denormal.
//
// Next to ordinary weights, denormals are far below a sum's rounding error. But a logarithm, a division, a
// huge factor or the caller could still tell them from zero. So a layer's denormals are flushed only if every
// path from it to an output passes through a later layer, and through nothing that magnifies small changes.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "compiler/graph/node_kinds.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

constexpr float kLeastOrdinary = 0x1p-30F;
constexpr float kMostOrdinary = 0x1p20F;

template <typename Test>
bool has_float(const Tensor& tensor, Test test) {
  return tensor.dtype() == DType::float32 && std::ranges::any_of(tensor.elements<float>(), test);
}

bool is_denormal(float value) { return value != 0 && std::abs(value) < std::numeric_limits<float>::min(); }

bool has_constant(const Graph& graph, const Node& node, bool (*test)(float)) {
  return std::ranges::any_of(node.inputs, [&](NodeId input) {
    const auto* constant = graph[input].as<op::Constant>();
    return constant != nullptr && has_float(constant->value, test);
  });
}

// Whether a tiny change in this input makes only a tiny change in the result.
bool is_gentle(const Graph& graph, const Node& node, NodeId input) {
  constexpr auto kGentle = std::to_array<std::string_view>(
      {"add", "sub", "square", "max", "min", "clip", "relu", "leaky_relu", "sigmoid", "hard_sigmoid", "silu",
       "hard_swish", "gelu", "gelu_tanh", "tanh", "erf"});
  if (is_product(node) || is_function(node, "mul") || is_function(node, "prelu"))
    return !has_constant(graph, node, [](float factor) { return std::abs(factor) > kMostOrdinary; });
  if (is_function(node, "div")) {
    return node.inputs[1] != input &&
           !has_constant(graph, node, [](float divisor) { return std::abs(divisor) < 1 / kMostOrdinary; });
  }
  if (const auto* function = node.as<op::Elementwise>())
    return std::ranges::count(kGentle, function->name) > 0;
  const auto* compute = node.as<op::Compute>();
  return compute == nullptr || compute->name == "resize" || compute->name == "interleave" ||
         compute->name == "group_mean";
}

// How visible a tiny change in a node is at the outputs: absorbed by a later layer, passed on, or magnified.
enum class Exposure : uint8_t { hidden, seen, magnified };

std::vector<Exposure> find_exposures(const Graph& graph) {
  const std::vector<std::vector<NodeId>> users = users_of(graph);
  std::vector<Exposure> exposures(graph.nodes.size());
  for (auto id = static_cast<NodeId>(exposures.size()); id-- > 0;) {
    for (const NodeId user : graph[id].inputs.empty() ? std::vector<NodeId>() : users[id]) {
      Exposure own = Exposure::seen;
      if (user != kOutside) {
        own = is_gentle(graph, graph[user], id) ? exposures[user] : Exposure::magnified;
        if (own == Exposure::seen && is_product(graph[user])) own = Exposure::hidden;
      }
      exposures[id] = std::max(exposures[id], own);
    }
  }
  return exposures;
}

std::optional<Tensor> without_dead(const Tensor* weights) {
  if (weights == nullptr || !has_float(*weights, is_denormal) ||
      !has_float(*weights, [](float value) { return std::abs(value) > kLeastOrdinary; }))
    return {};
  Tensor kept(DType::float32, weights->shape());
  std::ranges::replace_copy_if(weights->elements<float>(), kept.elements<float>().begin(), is_denormal, 0.0F);
  return kept;
}

}  // namespace

bool zero_dead_weights(Graph& graph) {
  if (std::ranges::none_of(graph.nodes,
                           [&](const Node& node) { return has_constant(graph, node, is_denormal); }))
    return false;
  const std::vector<Exposure> exposures = find_exposures(graph);
  size_t next = 0;
  return apply_rule(graph, [&](Rewriter& g, const Node& node) -> Replacement {
    const bool adds_bias = is_function(node, "add") && is_product(g[node.inputs[0]]);
    if (exposures[next++] != Exposure::hidden || (!is_product(node) && !adds_bias)) return {};
    const std::optional<Tensor> kept = without_dead(g.constant(node.inputs[1]));
    if (!kept) return {};
    if (node.inputs[0] != node.inputs[1]) g.release(node.inputs[1]);
    return g.add(node.op, {node.inputs[0], g.add_constant(*kept)});
  });
}

}  // namespace hone
