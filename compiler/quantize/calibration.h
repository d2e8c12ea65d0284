// Inside this folder: calibration, which chooses an activation's scale and zero point from its values.
#pragma once

#include <span>

#include "compiler/graph/quantized.h"
#include "compiler/quantize/quantize.h"

namespace hone::quantize {

// Takes two passes over the values: `widen` finds their range, which always includes zero, and `count` then
// fills the bins. Method::minmax needs only the first.
class Histogram {
 public:
  void widen(std::span<const float> values);
  void count(std::span<const float> values);

  // The scale and zero point for uint8.
  Quantization choose(const Options& options) const;

 private:
  // A half-open range of bins.
  using Span = std::pair<int64_t, int64_t>;

  double edge(int64_t bin) const;
  Span without_tails(double share) const;
  Span least_divergent() const;
  double divergence(Span span) const;

  double low_ = 0;
  double high_ = 0;
  std::vector<double> bins_;  // Exact zeros are not counted, because every scale represents them.
};

// The scale as it is stored: rounded to float32, and with `power_of_two` up to a power of two.
double stored_scale(double scale, bool power_of_two);

}  // namespace hone::quantize
