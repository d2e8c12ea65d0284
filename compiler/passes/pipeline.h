// The graph optimiser.
#pragma once

#include "compiler/graph/graph.h"

namespace hone {

// Runs every pass until none changes the graph. The result has no dead nodes but unused inputs.
Graph optimize(Graph graph, bool is_for_gpu = false);

// For a GPU: makes an optimised graph's matmuls, convolutions and attention use this arithmetic. If that has
// 16 bits, their operands are stored in 16 bits where possible.
Graph with_tensor_cores(Graph graph, op::Arithmetic arithmetic);

}  // namespace hone
