// What the definition of op::Attention shares with its importers and its kernels.
#pragma once

#include "compiler/graph/operators.h"

namespace hone {

inline constexpr int64_t kKeys = 0;
inline constexpr int64_t kValues = 1;

// A stage's formula at these indices, or `otherwise` if it has none.
Expr formula_at(const Stage& stage, const Indices& indices, const Expr& otherwise = {});

// A scaled product under the operator's cap.
Expr capped(const op::Attention& op, const Expr& product);

// A query's result, from its weighted values and the sum of its weights.
Expr normalized(const op::Attention& op, const Expr& weighted, const Expr& total);

}  // namespace hone
