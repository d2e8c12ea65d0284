// What the definition of op::BlockMatMul shares with its importers and its kernel.
#pragma once

#include "compiler/expr/definition.h"

namespace hone {

// The inputs after the data.
inline constexpr int64_t kBlockCodes = 1;
inline constexpr int64_t kBlockScales = 2;
inline constexpr int64_t kBlockZeros = 3;

// Rounded data: a group's largest magnitude becomes this code.
inline constexpr double kLargestCode = 127;

// So that a group of zeros can be divided by its peak.
inline constexpr double kLeastGroupPeak = 1e-30;

// Code number `position` of the row `row` of a uint8 tensor, as an int32. The first lies in the lowest bits.
Expr unpacked_code(const Definition& definition, int64_t tensor, Indices row, const Expr& position,
                   int64_t bits);

// A weight as a float32. The tensors from `codes` on are the codes, the scales, and the zeros if there are
// more.
Expr decoded_weight(const Definition& definition, int64_t codes, const Indices& row, const Expr& position,
                    int64_t bits, int64_t block);

}  // namespace hone
