// A layer in a lower precision, as ordinary nodes. In int8_rows, a matmul of x becomes
//
//   peaks = reduce max over each row of x, smoothed      float32
//   codes = x, smoothed, over its row's peak             uint8
//   sums = matmul(codes, rounded weights)                int32
//   (sums + starts) * scales * peaks + biases            float32
//
// Fusion then puts the last into the matmul's epilogue. Scheme::int8 has no peaks, so its codes go into the
// epilogue of the kernel before it, and two such layers pass each other bytes.
#pragma once

#include <map>

#include "compiler/precision/integer_weights.h"
#include "compiler/precision/layers.h"

namespace hone {

// The name of the function that turns sums into floats. Its last operand is the biases.
inline constexpr const char* kScaleSums = "scale_sums";

// By the product and the scheme, for as long as each has one encoding.
using RoundedWeights = std::map<std::pair<NodeId, Scheme>, IntegerWeights>;

class LayerWriter {
 public:
  // The layers are those of `source`, and the nodes go into `graph`.
  LayerWriter(const Graph& source, Graph& graph, RoundedWeights& rounded)
      : source_(source), graph_(graph), rounded_(rounded) {}

  // What takes the place of one of the layer's products. `node` is that product, over the new graph's nodes.
  NodeId add_product(const Layer& layer, const LayerPrecision& precision, NodeId product, Node node);

  // The layer's data as its bypasses read it, in Scheme::int8.
  NodeId add_decoded(const Layer& layer, const LayerPrecision& precision, NodeId data);

 private:
  struct Encoded {
    NodeId codes = 0;
    NodeId peaks = 0;
  };

  const Encoded& encode(const Layer& layer, const LayerPrecision& precision, NodeId data);
  NodeId add_in_groups(Scheme scheme, NodeId product, const Node& node);
  Encoded encode_rows(const Layer& layer, const LayerPrecision& precision, NodeId data);
  // A constant with an element for each of the layer's channels.
  NodeId for_channels(const Layer& layer, const std::function<double(size_t channel)>& value);
  NodeId scalar(double value);

  const Graph& source_;
  Graph& graph_;
  RoundedWeights& rounded_;
  std::map<std::pair<const Layer*, Scheme>, Encoded> encoded_;
};

}  // namespace hone
