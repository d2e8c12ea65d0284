#include "compiler/tasks/raw_features.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "compiler/graph/node_kinds.h"

namespace hone {
namespace {

constexpr float kMostRatio = 64;  // Between the largest weights of two input channels.

// Whether some path from an input of the model reaches the node without passing through a GEMM.
bool is_raw(const Graph& graph, NodeId id) {
  for (std::set<NodeId> waiting{id}; !waiting.empty();) {
    const Node& node = graph[waiting.extract(std::prev(waiting.end())).value()];
    if (node.as<op::Input>() != nullptr) return true;
    if (!is_product(node)) waiting.insert(node.inputs.begin(), node.inputs.end());
  }
  return false;
}

}  // namespace

bool convolves_raw_features(const Graph& graph, NodeId conv) {
  const Node& node = graph[conv];
  const auto* weights = node.as<op::Conv>() != nullptr ? graph[node.inputs[1]].as<op::Constant>() : nullptr;
  if (weights == nullptr || node.type.dtype != DType::float32 || weights->value.size() == 0 ||
      !is_raw(graph, node.inputs[0]))
    return false;
  const std::vector<int64_t>& shape = weights->value.shape();
  const int64_t taps = weights->value.size() / shape[0] / shape[1];
  std::vector<float> largest(shape[1]);
  int64_t position = 0;
  for (const float weight : weights->value.elements<float>()) {
    float& own = largest[position++ / taps % shape[1]];
    own = std::max(own, std::abs(weight));
  }
  return std::ranges::max(largest) > kMostRatio * std::ranges::min(largest);
}

}  // namespace hone
