// Broadcasting, and the limits on a tensor's size. A shape that breaks a rule is bad input.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/expr/definition.h"
#include "support/tensor.h"

namespace hone {

// A concat's definition tests every input for each element, so wider concats are built as trees.
inline constexpr int64_t kWidestConcat = 64;

// Far above any real model's, and low enough that arithmetic on extents cannot overflow.
inline constexpr int64_t kMaxRank = 16;
inline constexpr int64_t kMaxElements = int64_t{1} << 34;

// Checks a shape against these limits, with each dimension at its maximum.
void check_size(const Shape& shape);

TensorType type_of(const Tensor& tensor);
int64_t rank_of(const TensorType& type);

// The shape that both broadcast to, as in NumPy.
Shape broadcast_shapes(const Shape& a, const Shape& b);

// Maps the `indices` of a broadcast result to the indices of an operand with this `shape`.
Indices broadcast_indices(const Indices& indices, const Shape& shape);

// The condition that the two shapes have the same rank and extents.
Expr equal_shapes(const Shape& a, const Shape& b);

}  // namespace hone
