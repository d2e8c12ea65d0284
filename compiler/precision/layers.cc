#include "compiler/precision/layers.h"

#include <algorithm>
#include <map>

#include "compiler/graph/node_kinds.h"
#include "compiler/graph/shapes.h"
#include "compiler/precision/grouped_weights.h"
#include "compiler/precision/integer_weights.h"

namespace hone {
namespace {

// With more rows than this, the arithmetic hides the time to read the weights.
constexpr int64_t kFewRows = 32;
// Reading a weight from memory takes about as long as this many multiply-adds.
constexpr double kProductsForAWeight = 16;
// Trying a scheme means building and timing a library. That does not pay for layers with less than this share
// of the model's work.
constexpr double kLeastShare = 0.03;

using Users = std::vector<std::vector<NodeId>>;

Expr depth_of(const Graph& graph, NodeId product) {
  return element_count(graph.definition_of(product).stages[0].reduce_shape);
}

bool is_pointwise(const Graph& graph, const Node& node) {
  const op::Conv& conv = *node.as<op::Conv>();
  const Shape& weights = graph[node.inputs[1]].type.shape;
  return conv.groups == 1 && !op::is_padded(conv.window) &&
         element_count({weights.begin() + 2, weights.end()}).is(1) &&
         std::ranges::max(conv.window.strides) == 1;
}

bool can_take(const Graph& graph, NodeId product, Scheme scheme) {
  const Node& node = graph[product];
  const Node& weights = graph[node.inputs[1]];
  const auto* matmul = node.as<op::MatMul>();
  const auto* conv = node.as<op::Conv>();
  if (node.as<op::BlockMatMul>() != nullptr) return scheme == Scheme::int8_groups;
  const bool is_depthwise = conv != nullptr && conv->groups > 1 && weights.type.shape[1].is(1);
  if (scheme == Scheme::bf16 || scheme == Scheme::fp16)
    return conv == nullptr || (weights.type.shape[1] % 2).is(0);
  if (weights.as<op::Constant>() == nullptr) return false;
  if (scheme == Scheme::fp16_weights) return !is_depthwise;
  const int64_t depth = depth_of(graph, product)->range.max;
  if ((matmul != nullptr && (matmul->transpose_a || rank_of(weights.type) != 2)) || depth > kDeepestBytes)
    return false;
  if (is_in_groups(scheme)) return matmul != nullptr && depth % block_matmul_for(scheme).block == 0;
  if (scheme == Scheme::int8_blocks) return matmul != nullptr && block_length_for(depth) > 0;
  return scheme == Scheme::int8 || matmul != nullptr || is_pointwise(graph, node);
}

bool has_instruction(const Target& target, Scheme scheme) {
  switch (scheme) {
    case Scheme::bf16: return target.has_bf16_dot;
    case Scheme::fp16: return target.has_float16_sums;
    case Scheme::int16: return target.has_halves_dot;
    case Scheme::int8_blocks: return target.byte_dot == ByteDot::mixed;
    default: return true;
  }
}

// A decoder is bound by reading its weights, and its activations have a few outlier channels. Group-wise
// quantisation suits both.
bool is_worth_trying(const Graph& graph, const Layer& layer, Scheme scheme) {
  if (graph[layer.products[0]].as<op::BlockMatMul>() != nullptr) return true;
  return graph.context ? is_in_groups(scheme) || scheme == Scheme::fp16_weights : !is_in_groups(scheme);
}

// The rows (M) of the layer's first GEMM, with dynamic dimensions at their smallest.
int64_t fewest_rows(const Graph& graph, const Layer& layer) {
  const Shape& shape = graph[layer.products[0]].type.shape;
  const Expr& columns = graph[layer.products[0]].as<op::Conv>() != nullptr ? shape[1] : shape.back();
  return element_count(shape)->range.min / std::max<int64_t>(columns->range.max, 1);
}

double work_of(const Graph& graph, const Layer& layer) {
  const auto most = [](const Expr& extent) { return static_cast<double>(extent->range.max); };
  double work = 0;
  for (const NodeId product : layer.products) {
    work += most(element_count(graph[product].type.shape)) * most(depth_of(graph, product));
    if (layer.has_weights)
      work += kProductsForAWeight * most(element_count(graph[graph[product].inputs[1]].type.shape));
  }
  return work;
}

// The product whose result reaches this one's first operand through a softmax and elementwise functions.
std::optional<NodeId> scores_of(const Graph& graph, NodeId id, bool after_softmax = false, int steps = 8) {
  const Node& node = graph[id];
  if (is_product(node)) return after_softmax ? std::optional(id) : std::nullopt;
  const bool is_softmax = node.as<op::Softmax>() != nullptr;
  if (steps == 0 || (!is_softmax && node.as<op::Elementwise>() == nullptr)) return {};
  for (const NodeId input : node.inputs) {
    if (const auto found = scores_of(graph, input, after_softmax || is_softmax, steps - 1)) return found;
  }
  return {};
}

std::vector<NodeId> bypasses_of(const Graph& graph, const Users& users, const Layer& layer) {
  if (!layer.has_weights || graph[layer.products[0]].as<op::Conv>() == nullptr ||
      graph[layer.data].as<op::Input>() != nullptr)
    return {};
  std::vector<NodeId> others = users[layer.data];
  std::erase_if(others, [&](NodeId user) { return std::ranges::count(layer.products, user) > 0; });
  const auto is_elementwise = [&](NodeId user) {
    return user != kOutside && graph[user].as<op::Elementwise>() != nullptr;
  };
  return std::ranges::all_of(others, is_elementwise) ? others : std::vector<NodeId>();
}

}  // namespace

int64_t block_length_for(int64_t depth) {
  for (const int64_t length : {128, 96, 64}) {
    if (depth > length && depth % length == 0) return length;
  }
  return 0;
}

std::vector<Layer> find_layers(const Graph& graph) {
  std::vector<Layer> layers;
  std::map<std::pair<NodeId, Kind>, size_t> by_data;
  std::map<NodeId, size_t> by_scores;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph[id];
    const auto* blocks = node.as<op::BlockMatMul>();
    if (!(blocks != nullptr ? !blocks->rounds_data : is_product(node)) || node.type.dtype != DType::float32 ||
        arithmetic_of(node.op) != op::Arithmetic::plain || depth_of(graph, id)->range.min == 0 ||
        element_count(node.type.shape).is(0))
      continue;
    const NodeId data = node.inputs[0];
    const bool has_weights = graph[node.inputs[1]].as<op::Constant>() != nullptr;
    const bool is_conv = node.as<op::Conv>() != nullptr;
    size_t index = layers.size();
    if (has_weights) {
      index = by_data.try_emplace({data, kind_of(node.op)}, index).first->second;
    } else if (const std::optional<NodeId> scores = scores_of(graph, data);
               scores && by_scores.contains(*scores)) {
      index = by_scores.at(*scores);
    } else {
      by_scores[id] = index;
    }
    if (index == layers.size()) {
      const std::string shape =
          to_string(graph[data].type.shape) + " * " + to_string(graph[node.inputs[1]].type.shape);
      layers.push_back(
          {node.name, shape, {}, has_weights, data, is_conv ? 1 : rank_of(graph[data].type) - 1});
    }
    layers[index].products.push_back(id);
  }
  const Users users = users_of(graph);
  for (Layer& layer : layers) layer.bypasses = bypasses_of(graph, users, layer);
  return layers;
}

bool is_padded(const Graph& graph, const Layer& layer) {
  return std::ranges::any_of(layer.products, [&](NodeId product) {
    const auto* conv = graph[product].as<op::Conv>();
    return conv != nullptr && op::is_padded(conv->window);
  });
}

bool can_take(const Graph& graph, const Layer& layer, Scheme scheme) {
  return scheme == Scheme::fp32 || std::ranges::all_of(layer.products, [&](NodeId product) {
           return can_take(graph, product, scheme);
         });
}

std::vector<std::vector<Scheme>> schemes_to_try(const Graph& graph, const std::vector<Layer>& layers,
                                                const Target& target) {
  double all_work = 0;
  for (const Layer& layer : layers) all_work += work_of(graph, layer);
  std::vector<std::vector<Scheme>> schemes(layers.size());
  for (const Scheme scheme :
       {Scheme::fp16_weights, Scheme::bf16, Scheme::fp16, Scheme::int16, Scheme::int8_blocks,
        Scheme::int8_rows, Scheme::int8, Scheme::int8_groups, Scheme::int4_groups}) {
    std::vector<size_t> takers;
    double work = 0;
    for (size_t index = 0; index < layers.size() && has_instruction(target, scheme); ++index) {
      const Layer& layer = layers[index];
      if (!can_take(graph, layer, scheme) || !is_worth_trying(graph, layer, scheme) ||
          (scheme == Scheme::fp16_weights && fewest_rows(graph, layer) > kFewRows))
        continue;
      takers.push_back(index);
      work += work_of(graph, layer);
    }
    if (work < kLeastShare * all_work) continue;
    for (const size_t index : takers) schemes[index].push_back(scheme);
  }
  return schemes;
}

Recipe recipe_by_rule(const Graph& graph, const std::vector<Layer>& layers, Scheme scheme,
                      const Target& target) {
  // A plain 3x3 convolution stays float32 except with AMX: Winograd's algorithm saves more than narrow types
  // do.
  const auto gains = [&](NodeId product) {
    const auto* conv = graph[product].as<op::Conv>();
    return conv == nullptr || target.has_tiles ||
           !op::is_plain_3x3(*conv, graph[graph[product].inputs[1]].type.shape);
  };
  Recipe recipe;
  for (const Layer& layer : layers) {
    const bool takes =
        layer.has_weights && can_take(graph, layer, scheme) && std::ranges::all_of(layer.products, gains);
    recipe.push_back({takes ? scheme : Scheme::fp32});
  }
  return recipe;
}

}  // namespace hone
