// Inside this folder: the "narrow" element types, which NumPy and C lack: bfloat16, floats of 8 and 4 bits,
// and integers of 4 and 2 bits.
//
// In the graph such a tensor is stored as float32, int8 or uint8, and holds only values that the narrow type
// can represent. The model's inputs and outputs hold bit patterns: one in each uint8, or in each uint16 for
// bfloat16.
#pragma once

#include "compiler/import/value.h"

namespace hone {

struct NarrowType {
  enum class Form : uint8_t {
    unsigned_integer,
    signed_integer,
    ieee,           // With infinities and NaN.
    finite,         // No infinities. NaN has every exponent and fraction bit set.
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

// Null if no narrow type has this name.
const NarrowType* narrow_type_named(std::string_view name);

// Casts to a narrow type. With `saturates`, an 8-bit float clamps to its largest magnitude on overflow. When
// casting to an integer type, floats are clamped to the range, and integers wrap around.
Value narrowed(const Value& value, const NarrowType& type, bool saturates = true);

Value from_bit_patterns(const Value& patterns, const NarrowType& type);
Value to_bit_patterns(const Value& value);

// Decodes packed elements into `wide_dtype()`. A byte's first element is in its lowest bits.
Tensor unpack(const Tensor& packed, const NarrowType& type, const std::vector<int64_t>& shape);

}  // namespace hone
