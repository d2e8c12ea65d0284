// Inside this folder: requantisation that matches LiteRT's reference kernels bit for bit. A "step" is one
// unit of the result's scale.
#pragma once

#include "compiler/import/tflite/call.h"

namespace hone::tflite_import {

// A factor as mantissa * 2^(exponent - 31).
struct Multiplier {
  int64_t mantissa = 0;
  int exponent = 0;

  explicit Multiplier(double factor);
};

// Int32 accumulators, and a bound on their magnitudes.
struct Sums {
  Value value;
  double bound = 0;
  int64_t axes_after_channels = 0;
};

// Multiplies by one multiplier, or by one for each channel, and rounds twice: the product with the mantissa
// rounds to nearest with ties up, and the shift rounds ties away from zero. `clips_negatives` promises that
// negative results will be clipped, so their ties need no correction.
Value multiply(const Sums& sums, const std::vector<Multiplier>& multipliers, bool clips_negatives = false);

// Multiplies by one factor, or by one for each channel, and rounds once, with ties away from zero.
Value multiply_once(const Sums& sums, const std::vector<double>& factors);

// The range of quantised values, zero point included, that an activation with these real limits allows.
Range steps_between(const Operand& result, std::pair<double, double> limits);

// Adds the result's zero point, and clips to `range` as uint8.
Value to_bytes(const Value& steps, const Operand& result, Range range);

// `multiply` followed by `to_bytes`.
Value rescale(const Sums& sums, const std::vector<Multiplier>& multipliers, const Operand& result,
              std::pair<double, double> limits);

// Maps each byte through a 256-entry table. `steps` gives a byte's result before the zero point is added.
Value look_up(const Value& bytes, const Operand& result, const std::function<double(int64_t byte)>& steps);

}  // namespace hone::tflite_import
