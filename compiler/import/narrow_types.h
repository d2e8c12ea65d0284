// Inside this folder: the element types that NumPy and C lack: bfloat16, floats of 8 and 4 bits, and integers
// of 4 and 2 bits.
//
// In the graph such a tensor is float32, int8 or uint8, and holds only values of its own type. At the model's
// inputs and outputs it is bit patterns, one in each uint8, or in each uint16 for bfloat16.
#pragma once

#include "compiler/import/value.h"

namespace hone {

struct NarrowType {
  enum class Form : uint8_t {
    unsigned_integer,
    signed_integer,
    ieee,           // With infinities and NaN.
    finite,         // Only the highest pattern is NaN.
    unsigned_zero,  // The pattern of -0 is the only NaN.
    all_numbers
  };

  std::string_view name;
  Form form = Form::ieee;
  int bits = 0;
  int fraction_bits = 0;
  int bias = 0;
  double largest = 0;

  bool is_float() const { return form >= Form::ieee; }
  double least() const { return form == Form::unsigned_integer ? 0 : is_float() ? -largest : -largest - 1; }
  DType wide_dtype() const;
  DType pattern_dtype() const { return bits > 8 ? DType::uint16 : DType::uint8; }
};

// Null for any other name.
const NarrowType* narrow_type_named(std::string_view name);

// A cast. With `saturates`, a float of 8 bits takes its largest value in the place of an overflow. To an
// integer type, a float stops at the ends of the range, and an integer wraps around.
Value narrowed(const Value& value, const NarrowType& type, bool saturates = true);

Value from_bit_patterns(const Value& patterns, const NarrowType& type);
Value to_bit_patterns(const Value& value);

// The values of stored elements, which lie packed with the first in the lowest bits.
Tensor unpack(const Tensor& packed, const NarrowType& type, const std::vector<int64_t>& shape);

}  // namespace hone
