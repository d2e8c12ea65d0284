// The 16-bit float types, as their bits. Narrowing rounds once, to the nearest, with ties to even.
#pragma once

#include <cstdint>

namespace hone {

uint16_t to_float16(double value);
uint16_t to_bfloat16(double value);
float from_float16(uint16_t bits);
float from_bfloat16(uint16_t bits);

}  // namespace hone
