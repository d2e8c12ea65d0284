// Inside this folder: changes of scale that round as LiteRT's reference kernels do, bit for bit.
#pragma once

#include "compiler/import/tflite/call.h"

namespace hone::tflite_import {

// A factor as mantissa * 2^(exponent - 31).
struct Multiplier {
  int64_t mantissa = 0;
  int exponent = 0;

  explicit Multiplier(double factor);
};

// Int32 values, and a bound on their magnitudes.
struct Sums {
  Value value;
  double bound = 0;
  int64_t axes_after_channels = 0;
};

// Rounds twice: the product with the mantissa to the nearest with ties up, and then the shift with ties away
// from zero. There is one multiplier, or one for each channel. Where negative results will be clipped, their
// ties do not matter.
Value multiply(const Sums& sums, const std::vector<Multiplier>& multipliers, bool clips_negatives = false);

// Rounds once, with ties away from zero.
Value multiply_once(const Sums& sums, const std::vector<double>& factors);

// The steps that the result may take after an activation with these limits.
Range steps_between(const Operand& result, std::pair<double, double> limits);

// Adds the result's zero point, and clips.
Value to_bytes(const Value& steps, const Operand& result, Range range);

// Both `multiply` and `to_bytes`.
Value rescale(const Sums& sums, const std::vector<Multiplier>& multipliers, const Operand& result,
              std::pair<double, double> limits);

// A table of the result's bytes. `steps` gives a byte's, before the result's zero point is added.
Value look_up(const Value& bytes, const Operand& result, const std::function<double(int64_t byte)>& steps);

}  // namespace hone::tflite_import
