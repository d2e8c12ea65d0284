// A layer in a lower precision, as ordinary nodes. In int8_rows, a matmul of x becomes
//
//   peaks = reduce max over each row of x, smoothed      float32
//   codes = x, smoothed, over its row's peak             uint8
//   sums = matmul(codes, rounded weights)                int32
//   (sums + starts) * scales * peaks + biases            float32
//
// "Smoothed" is x after a scale and an offset for each channel, and `starts` compensates for the zero point.
// Fusion then puts the last line into the matmul's epilogue. Scheme::int8 has static scales and no peaks, so
// its codes are computed in the epilogue of the kernel before it, and two such layers pass each other uint8.
#pragma once

#include <map>

#include "compiler/precision/integer_weights.h"
#include "compiler/precision/layers.h"

namespace hone {

// The name of the elementwise function that dequantises a GEMM's accumulators. Its last operand is the
// biases.
inline constexpr const char* kScaleSums = "scale_sums";

// A cache of quantised weights, by node and scheme. It is valid only while each pair keeps one encoding.
using RoundedWeights = std::map<std::pair<NodeId, Scheme>, IntegerWeights>;

class LayerWriter {
 public:
  // The layers are those of `source`, and the nodes go into `graph`.
  LayerWriter(const Graph& source, Graph& graph, RoundedWeights& rounded)
      : source_(source), graph_(graph), rounded_(rounded) {}

  // Adds the nodes that replace `product`, one of the layer's matmuls or convolutions, and returns the last.
  // `node` is a copy of it whose inputs are in the new graph.
  NodeId add_product(const Layer& layer, const LayerPrecision& precision, NodeId product, Node node);

  // Adds the layer's input, quantised and dequantised again, for `Layer::bypasses` to read in Scheme::int8.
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
