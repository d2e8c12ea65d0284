// Runs definitions and graphs on the host, with no code generation. It folds constants, and is the oracle for
// generated code. A failed `require` is bad input.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "compiler/graph/graph.h"
#include "support/tensor.h"

namespace hone {

Tensor evaluate(const Definition& definition, const std::vector<Tensor>& inputs,
                std::span<const int64_t> dims = {});

// Computes only the result's elements at these row-major positions, at a cost proportional to their number.
Tensor evaluate_at(const Definition& definition, const std::vector<Tensor>& inputs,
                   std::span<const int64_t> positions, std::span<const int64_t> dims = {});

// State ports are treated as ordinary inputs and outputs. `dims` holds the dynamic dimensions' values.
std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& inputs,
                             std::span<const int64_t> dims = {});

}  // namespace hone
