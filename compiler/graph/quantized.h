// The elementwise functions of quantised models. A zero point is an int32 operand, and a scale a float32 one.
#pragma once

#include "compiler/graph/operators.h"

namespace hone {

struct Quantization {
  double scale = 1;
  int64_t zero_point = 0;

  bool operator==(const Quantization&) const = default;
};

inline bool is_8_bit(DType dtype) { return dtype == DType::int8 || dtype == DType::uint8; }

// The range of an integer type of at most 32 bits.
Range range_of(DType dtype);

// A scale that is not finite and above zero is bad input.
void check_scale(double scale);

enum class Ties : uint8_t { to_even, away_from_zero };

// "quantize": takes a float32, a scale and a zero point. `to` has at most 16 bits. NaN is bad input.
op::Elementwise quantize_function(DType to, Ties ties = Ties::to_even);

// "dequantize": takes an integer, a scale and a zero point, and gives a float32.
op::Elementwise dequantize_function(DType from);

// "centre": subtracts the zero point from an integer, in int32.
op::Elementwise centre_function(DType from);

// "flip": converts int8 to uint8 by adding 128, or uint8 to int8 by subtracting 128.
op::Elementwise flip_function(DType from);

// "table": looks a byte up in `entries`. The first entry is for the lowest value: 0, or -128 for int8.
op::Elementwise table_function(DType from, DType to, std::vector<int64_t> entries);

// The name of every integer requantisation function. Their constants stay operands and are not inlined, so
// that layers which differ only in their scales share a kernel.
inline constexpr const char* kRescale = "rescale";

// A "code" is a float that hone, rather than the model, quantises to a narrow integer, so an off-by-one
// result is acceptable. `to_code` rounds `value * factor`, which must lie in the range of `to`, to the
// nearest integer. `is_code` recognises that formula.
Expr to_code(const Expr& value, double factor, DType to);
bool is_code(const Expr& formula);

// Clamps an integer to `range`, and narrows it to `to`.
Expr saturate(const Expr& value, Range range, DType to);

}  // namespace hone
