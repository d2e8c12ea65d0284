// Inside this folder: an activation's scale and zero point, from the values that it takes.
#pragma once

#include <span>

#include "compiler/graph/quantized.h"
#include "compiler/quantize/quantize.h"

namespace hone::quantize {

// It hears all the values twice: first for their range, which always takes in zero, and then to count them.
class Histogram {
 public:
  void widen(std::span<const float> values);
  void count(std::span<const float> values);

  // For uint8.
  Quantization choose(const Options& options) const;

 private:
  // In bins, from the first up to but not including the second.
  using Span = std::pair<int64_t, int64_t>;

  double edge(int64_t bin) const;
  Span without_tails(double share) const;
  Span least_divergent() const;
  double divergence(Span span) const;

  double low_ = 0;
  double high_ = 0;
  std::vector<double> bins_;  // Without exact zeros, which every scale keeps.
};

// The scale as it is stored: a float32, and if asked for the next power of two.
double stored_scale(double scale, bool power_of_two);

}  // namespace hone::quantize
