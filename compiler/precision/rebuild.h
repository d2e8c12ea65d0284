// Copying a graph with changes that need more than a pass's rule may do: new ports, or new types.
#pragma once

#include <functional>

#include "compiler/graph/graph.h"

namespace hone {

// Copies `graph` into `copy`. For each node that is not an input or a constant, it calls `add` with the
// node's inputs renumbered for `copy`, and `add` returns the replacement. Returns each old node's id in
// `copy`.
std::vector<NodeId> rebuild(const Graph& graph, Graph& copy,
                            const std::function<NodeId(NodeId id, Node node)>& add);

}  // namespace hone
