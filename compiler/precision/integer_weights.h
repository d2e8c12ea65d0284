// A layer's weights as integers, for data that is encoded as its recipe says.
#pragma once

#include <functional>
#include <span>

#include "compiler/graph/graph.h"
#include "compiler/plan/recipe.h"

namespace hone {

// In Scheme::int16 each row of the activations is scaled to this L2 norm, and each column of the weights to
// at most about twice that. By Cauchy-Schwarz, no int32 accumulator can then overflow.
inline constexpr double kLengthOfRows = 32000;

// The largest K for which a sum of uint8 x int8 products always fits an int32 accumulator.
inline constexpr int64_t kDeepestBytes = 65'000;

// A floor for a row's peak (the magnitude that it is scaled by), so that a row of zeros does not divide by 0.
inline constexpr double kLeastPeak = 1e-15;

// Float32 weights as the columns of a GEMM's B, one for each output channel. A column holds the filter taps
// of each input channel of its group in turn.
struct WeightColumns {
  // From a matmul's B, which is [K, N], or [N, K] if transposed.
  WeightColumns(Tensor matrix, bool is_transposed);
  // From a matmul or convolution node whose weights are constant.
  WeightColumns(const Graph& graph, NodeId product);

  int64_t depth() const { return channels * taps; }
  int64_t first_channel(int64_t column) const { return column / (count / groups) * channels; }
  // Visits every `stride`-th column.
  void for_each(int64_t stride,
                const std::function<void(int64_t column, std::span<const float>)>& visit) const;

  Tensor values;
  bool are_contiguous = true;
  int64_t count = 0;
  int64_t channels = 0;  // Input channels in one group.
  int64_t taps = 1;
  int64_t groups = 1;
};

// Quantised weights, and what dequantises their GEMM. An output is `biases` plus, for each block of K,
// (starts + sum of activation code x weight code) x scales x the activations' peak in that block. `starts` is
// the zero-point compensation. Scheme::int8 has no peaks, and its biases include the compensation.
struct IntegerWeights {
  Tensor codes;   // [columns, depth]
  Tensor starts;  // [blocks, columns], as is `scales`.
  Tensor scales;
  // [columns]. They add back the means of centred data, or else cancel the weights' mean rounding error.
  Tensor biases;
};

IntegerWeights round_weights(const WeightColumns& weights, const LayerPrecision& precision);

}  // namespace hone
