// Inside this folder: which nodes share a kernel, and what that kernel computes.
#pragma once

#include <vector>

#include "compiler/graph/graph.h"

namespace hone {

// The nodes of one kernel: a main operator (the anchor), and elementwise nodes of its shape. Only the last
// member's value is used outside.
struct Group {
  NodeId anchor = 0;
  std::vector<NodeId> members;  // In the graph's order, the anchor included.
};

// Every node that is not an input, a constant or a view is in one group. The groups are in topological order.
std::vector<Group> find_groups(const Graph& graph);

struct Fused {
  Definition definition;
  std::vector<NodeId> inputs;  // One for each of the definition's, starting with the anchor's.
};

Fused fuse(const Graph& graph, const Group& group);

}  // namespace hone
