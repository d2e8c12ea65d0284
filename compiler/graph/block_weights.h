// What the definition of op::BlockMatMul shares with its importers and its kernel.
#pragma once

#include "compiler/expr/definition.h"

namespace hone {

// The positions of the inputs that follow the data.
inline constexpr int64_t kBlockCodes = 1;
inline constexpr int64_t kBlockScales = 2;
inline constexpr int64_t kBlockZeros = 3;

// With `rounds_data`, the largest magnitude in each group of the data is quantised to this value.
inline constexpr double kLargestCode = 127;

// A lower bound on a group's largest magnitude, so that an all-zero group does not divide by zero.
inline constexpr double kLeastGroupPeak = 1e-30;

// Extracts the code at `position` in a row of a packed uint8 tensor, as an int32. A byte's first code is in
// its lowest bits.
Expr unpacked_code(const Definition& definition, int64_t tensor, Indices row, const Expr& position,
                   int64_t bits);

// Dequantises one weight to float32. Input number `codes` holds the codes, the next input the scales, and the
// one after that, if present, the zero points.
Expr decoded_weight(const Definition& definition, int64_t codes, const Indices& row, const Expr& position,
                    int64_t bits, int64_t block);

}  // namespace hone
