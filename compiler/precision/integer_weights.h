// A layer's weights as integers, for data that is encoded as its recipe says.
#pragma once

#include <functional>
#include <span>

#include "compiler/graph/graph.h"
#include "compiler/plan/recipe.h"

namespace hone {

// In Scheme::int16 each row of the data is scaled to this length, and each column of the weights to about
// twice that. No sum can then pass an int32, whatever the values.
inline constexpr double kLengthOfRows = 32000;

// So many products of a uint8 and an int8 fit an int32.
inline constexpr int64_t kDeepestBytes = 65'000;

// So that a row of zeros can be divided by its peak.
inline constexpr double kLeastPeak = 1e-15;

// Float32 weights as columns, one for each channel of the result. A column has the taps of each of its
// group's channels in turn.
struct WeightColumns {
  // Of a matmul, [K, N] or transposed.
  WeightColumns(Tensor matrix, bool is_transposed);
  // Of a product by constant weights.
  WeightColumns(const Graph& graph, NodeId product);

  int64_t depth() const { return channels * taps; }
  int64_t first_channel(int64_t column) const { return column / (count / groups) * channels; }
  // One of every `stride`.
  void for_each(int64_t stride,
                const std::function<void(int64_t column, std::span<const float>)>& visit) const;

  Tensor values;
  bool are_contiguous = true;
  int64_t count = 0;
  int64_t channels = 0;  // In a group.
  int64_t taps = 1;
  int64_t groups = 1;
};

// A column's result is `biases` plus, for each block, (starts + sum of code x weight) x scales x the block's
// peak. Scheme::int8 has no peaks, and its biases take the starts in.
struct IntegerWeights {
  Tensor codes;   // [columns, depth]
  Tensor starts;  // [blocks, columns], as is the next.
  Tensor scales;
  Tensor
      biases;  // [columns]. They add the means back, or take off what rounding the weights adds on average.
};

IntegerWeights round_weights(const WeightColumns& weights, const LayerPrecision& precision);

}  // namespace hone
