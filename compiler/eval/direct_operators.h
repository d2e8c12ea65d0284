// Inside this folder: hand-written loops for the operators whose definitions are too slow to interpret in a
// whole model. Tests compare them with those definitions.
#pragma once

#include <optional>
#include <vector>

#include "compiler/graph/operators.h"

namespace hone {

// Evaluates a scatter, or a plain float32 matmul or convolution, whose result has this `type`. Returns
// nothing for any other operator, or if an input is empty.
std::optional<Tensor> evaluate_directly(const Operator& op, const std::vector<Tensor>& inputs,
                                        const TensorType& type);

}  // namespace hone
