// Inside this folder: plain loops for the operators whose definitions take too long to interpret in a whole
// model. Tests hold them to those definitions.
#pragma once

#include <optional>
#include <vector>

#include "compiler/graph/operators.h"

namespace hone {

// A scatter, or a matmul or a convolution of plain float32, whose result has this type. Nothing for any
// other.
std::optional<Tensor> evaluate_directly(const Operator& op, const std::vector<Tensor>& inputs,
                                        const TensorType& type);

}  // namespace hone
