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

// Of an integer type of at most 32 bits.
Range range_of(DType dtype);

// A scale that is not finite and above zero is bad input.
void check_scale(double scale);

enum class Ties : uint8_t { to_even, away_from_zero };

// "quantize": of a float32, its scale and its zero point, to a type of at most 16 bits. NaN is bad input.
op::Elementwise quantize_function(DType to, Ties ties = Ties::to_even);

// "dequantize": of an integer, its scale and its zero point, to float32.
op::Elementwise dequantize_function(DType from);

// "centre": an integer less its zero point, in int32.
op::Elementwise centre_function(DType from);

// "flip": between int8 and the uint8 that is 128 more.
op::Elementwise flip_function(DType from);

// "table": a byte's entry. The least byte has the first.
op::Elementwise table_function(DType from, DType to, std::vector<int64_t> entries);

// The name of every integer function that changes a scale. Its constants stay operands, so that layers which
// differ only in their scales share a kernel.
inline constexpr const char* kRescale = "rescale";

// A code is a computed float that hone itself rounds to a narrow integer, so a neighbouring code is as right.
// This is the nearest to `value * factor`, which must lie in the range of `to`.
Expr to_code(const Expr& value, double factor, DType to);
bool is_code(const Expr& formula);

// An int32, clipped to the range and narrowed.
Expr saturate(const Expr& value, Range range, DType to);

}  // namespace hone
