// The parts of an optimised graph that each take one precision.
#pragma once

#include "compiler/graph/graph.h"
#include "compiler/plan/recipe.h"
#include "support/target.h"

namespace hone {

// The matmuls or the convolutions that multiply one tensor by constant weights, so that it is rounded once
// for all of them. A matmul of two computed tensors is a layer too, and attention's two matmuls are one
// layer.
struct Layer {
  std::string name;
  std::string shape;  // For display.
  std::vector<NodeId> products;
  bool has_weights = false;
  NodeId data = 0;  // The first product's first operand.
  int64_t channel_axis = 0;
  // The data's other readers, if they are all elementwise and the layer is of convolutions. In Scheme::int8
  // they too read the quantised data, so that a residual network never writes a float.
  std::vector<NodeId> bypasses;
};

// The graph's float32 layers, in its order.
std::vector<Layer> find_layers(const Graph& graph);

// Whether the layer has a padded convolution. Padding is one uint8 code for all channels, so such a layer's
// input cannot be centred on each channel's mean.
bool is_padded(const Graph& graph, const Layer& layer);

// Whether the scheme can compute the layer.
bool can_take(const Graph& graph, const Layer& layer, Scheme scheme);

// For each layer, the schemes that could be faster than float32 on the target, by falling precision.
std::vector<std::vector<Scheme>> schemes_to_try(const Graph& graph, const std::vector<Layer>& layers,
                                                const Target& target);

// What `--precision` means: the scheme, for every layer with weights in which a rule expects it to be faster.
Recipe recipe_by_rule(const Graph& graph, const std::vector<Layer>& layers, Scheme scheme,
                      const Target& target);

// How many elements of K share a scale in Scheme::int8_blocks, or 0 if no block length suits this K.
int64_t block_length_for(int64_t depth);

}  // namespace hone
