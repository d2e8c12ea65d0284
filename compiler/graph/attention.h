// What the definition of op::Attention shares with its importers and its kernels.
#pragma once

#include "compiler/graph/operators.h"

namespace hone {

inline constexpr int64_t kKeys = 0;
inline constexpr int64_t kValues = 1;

// Among the definition's stages: each query's highest score, the sum of its weights, and its weighted values.
inline constexpr int64_t kStageOfPeaks = 3;
inline constexpr int64_t kStageOfTotals = 5;
inline constexpr int64_t kStageOfWeighted = 6;

// A GPU's kernel keeps a head's sums in registers.
inline constexpr int64_t kLargestHeadOnGpu = 128;

// A stage's formula at these indices, or `otherwise` if it has none.
Expr formula_at(const Stage& stage, const Indices& indices, const Expr& otherwise = {});

// A scaled product under the operator's cap.
Expr capped(const op::Attention& op, const Expr& product);

// To add so low a number to a finite score is to replace it.
inline constexpr double kMasking = -1e30;

Expr biased(const op::Attention& op, const Expr& score, const Expr& bias);

// A query's result, from its weighted values and the sum of its weights.
Expr normalized(const op::Attention& op, const Expr& weighted, const Expr& total);

}  // namespace hone
