// Inside this folder: chooses how a layer's input is quantised, from its values on the samples.
#pragma once

#include <random>

#include "compiler/precision/integer_weights.h"

namespace hone::quantize {

// Calibration statistics for each channel of a channels-last tensor, with a random sample of its rows.
class ChannelStatistics {
 public:
  explicit ChannelStatistics(int64_t channels);

  void add(std::span<const float> rows);

  // Whether any rows were added, and integers can represent all of them.
  bool is_usable() const;

  // The encoding that should add the least rounding noise to the layer's results. Padded data cannot be
  // centred.
  Encoding fit(Scheme scheme, std::span<const WeightColumns> weights, bool is_padded) const;

 private:
  class Fit;

  size_t channels_;
  int64_t count_ = 0;
  std::vector<double> sums_;
  std::vector<double> squares_;
  std::vector<float> lows_;
  std::vector<float> highs_;
  std::vector<float> kept_;
  std::mt19937_64 random_;
};

}  // namespace hone::quantize
