#include "compiler/precision/lower_precision.h"

#include <algorithm>

#include "compiler/graph/shapes.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "compiler/precision/hand_over.h"
#include "compiler/precision/rebuild.h"
#include "support/error.h"

namespace hone {
namespace {

bool suits(const Graph& graph, const Layer& layer, const LayerPrecision& precision) {
  if (!can_take(graph, layer, precision.scheme)) return false;
  if (!is_integer(precision.scheme)) return true;
  return graph[layer.data].type.shape[layer.channel_axis].is(std::ssize(precision.encoding.factors)) &&
         !(precision.encoding.is_centred && is_padded(graph, layer));
}

// Folds the model's own bias into the bias that dequantisation (kScaleSums) already adds.
Replacement fold_bias(Rewriter& g, const Node& node) {
  if (!is_function(node, "add") || node.inputs.size() != 2) return {};
  for (const int side : {0, 1}) {
    const Node* scaled = g.function(node.inputs[side], kScaleSums);
    const Tensor* more = g.constant(node.inputs[1 - side]);
    if (scaled == nullptr || more == nullptr || !g.used_once(node.inputs[side]) || scaled->type != node.type)
      continue;
    std::vector<NodeId> inputs = scaled->inputs;
    const Tensor& own = *g.constant(inputs.back());
    if (more->size() != own.size() ||
        !element_count(broadcast_shapes(shape_of(own.shape()), shape_of(more->shape()))).is(own.size()))
      continue;
    Tensor both(DType::float32, own.shape());
    for (int64_t i = 0; i < both.size(); ++i) both.set_real(i, own.real_at(i) + more->real_at(i));
    inputs.back() = g.add_constant(both);
    return g.add(scaled->op, inputs);
  }
  return {};
}

}  // namespace

Graph lower_precision(const Graph& graph, const std::vector<Layer>& layers, const Recipe& recipe,
                      RoundedWeights& rounded) {
  if (recipe.size() != layers.size())
    throw bad_input("the plan has precisions for " + std::to_string(recipe.size()) +
                    " layers, and the model has " + std::to_string(layers.size()) +
                    "; run `hone tune` again");
  std::map<NodeId, size_t> layer_of_product;
  std::multimap<NodeId, size_t> bypassed;
  for (size_t index = 0; index < layers.size(); ++index) {
    const Layer& layer = layers[index];
    if (!suits(graph, layer, recipe[index]))
      throw bad_input("the plan's " + name_of(recipe[index].scheme) + " does not suit the layer '" +
                      layer.name + "'; run `hone tune` again");
    for (const NodeId product : layer.products) layer_of_product[product] = index;
    if (recipe[index].scheme != Scheme::int8) continue;
    for (const NodeId bypass : layer.bypasses) bypassed.emplace(bypass, index);
  }

  Graph lowered;
  LayerWriter writer(graph, lowered, rounded);
  rebuild(graph, lowered, [&](NodeId id, Node node) {
    if (const auto own = layer_of_product.find(id); own != layer_of_product.end())
      return writer.add_product(layers[own->second], recipe[own->second], id, std::move(node));
    for (auto [entry, end] = bypassed.equal_range(id); entry != end; ++entry) {
      const Layer& layer = layers[entry->second];
      for (size_t k = 0; k < node.inputs.size(); ++k) {
        if (graph[id].inputs[k] == layer.data)
          node.inputs[k] = writer.add_decoded(layer, recipe[entry->second], node.inputs[k]);
      }
    }
    return lowered.add(node.op, node.inputs, node.name);
  });
  apply_rule(lowered, fold_bias);
  remove_dead_nodes(lowered);
  return hand_over_narrow(lowered);
}

Graph lower_precision(const Graph& graph, const std::vector<Layer>& layers, const Recipe& recipe) {
  RoundedWeights rounded;
  return lower_precision(graph, layers, recipe, rounded);
}

}  // namespace hone
