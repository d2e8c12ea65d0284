// Element types.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace hone {

// `address` is the type of pointers in generated code; no tensor has it. A boolean is stored as one byte.
enum class DType : uint8_t {
  boolean,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  address,
};

// NumPy's name for the type: "bool", "int8", "float32"...
std::string_view name_of(DType dtype);
std::optional<DType> dtype_named(std::string_view name);

int64_t size_of(DType dtype);
bool is_float(DType dtype);
bool is_signed_integer(DType dtype);

}  // namespace hone
