// What the definition of op::Attention shares with its importers and its kernels.
#pragma once

#include "compiler/graph/operators.h"

namespace hone {

inline constexpr int64_t kKeys = 0;
inline constexpr int64_t kValues = 1;

// Stage numbers in the definition: each query's maximum score, its softmax denominator (without the sink),
// and its weighted sum of values.
inline constexpr int64_t kStageOfPeaks = 3;
inline constexpr int64_t kStageOfTotals = 5;
inline constexpr int64_t kStageOfWeighted = 6;

// The largest head size on a GPU, whose kernel keeps a head's accumulators in registers.
inline constexpr int64_t kLargestHeadOnGpu = 128;

// The stage's body at these indices, or `otherwise` if the stage has no body.
Expr formula_at(const Stage& stage, const Indices& indices, const Expr& otherwise = {});

// Applies the soft cap, if there is one, to a scaled query-key product.
Expr capped(const op::Attention& op, const Expr& product);

// A bias at or below this masks its key: added to any ordinary score, it rounds to the bias itself.
inline constexpr double kMasking = -1e30;

Expr biased(const op::Attention& op, const Expr& score, const Expr& bias);

// A query's output: its weighted sum of values divided by the softmax denominator `total`.
Expr normalized(const op::Attention& op, const Expr& weighted, const Expr& total);

}  // namespace hone
