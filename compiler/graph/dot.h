// Prints a graph in Graphviz's DOT format.
#pragma once

#include <string>

#include "compiler/graph/graph.h"

namespace hone {

// A constant appears as a line in each consumer's box. It gets its own box only if it is a graph output.
std::string to_dot(const Graph& graph);

}  // namespace hone
