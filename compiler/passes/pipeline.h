// The graph optimiser.
#pragma once

#include "compiler/graph/graph.h"

namespace hone {

// Runs every pass until none changes the graph. The result has no dead nodes but unused inputs.
Graph optimize(Graph graph);

}  // namespace hone
