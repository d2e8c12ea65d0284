// A graph for Graphviz.
#pragma once

#include <string>

#include "compiler/graph/graph.h"

namespace hone {

// A constant is a line in its reader's box, not a box of its own.
std::string to_dot(const Graph& graph);

}  // namespace hone
