// Copying a graph with changes that need more than a pass's rule may do: new ports, or new types.
#pragma once

#include <functional>

#include "compiler/graph/graph.h"

namespace hone {

// Calls `add` for each node that is no input or constant, with that node's inputs as `copy` numbers them. It
// gives the node that takes its place. Gives where each node went.
std::vector<NodeId> rebuild(const Graph& graph, Graph& copy,
                            const std::function<NodeId(NodeId id, Node node)>& add);

}  // namespace hone
