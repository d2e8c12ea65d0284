// The graph optimiser.
#pragma once

#include "compiler/graph/graph.h"

namespace hone {

// Runs every pass until none changes the graph. The result has no dead nodes but unused inputs.
Graph optimize(Graph graph, bool is_for_gpu = false);

// An optimised graph whose products take this arithmetic on a GPU, and whose tensors are stored as they read
// them.
Graph with_tensor_cores(Graph graph, op::Arithmetic arithmetic);

}  // namespace hone
