// Inside this folder: the order in memory of a kernel's result.
#pragma once

#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/tasks/task.h"

namespace hone {

// Whether it is a depthwise convolution whose data lies plane by plane, and whose result is wanted that way.
bool stays_in_planes(const Graph& graph, const std::vector<std::vector<NodeId>>& users, NodeId result,
                     const Operator& anchor, const Operand& data);

// Of the dense layouts that the anchor writes at full speed, the one that leaves the fewest copies to the
// views and outputs after `result`. So attention's product is written with its heads already merged.
Layout choose_layout(const Graph& graph, const std::vector<std::vector<NodeId>>& users, NodeId result,
                     const Operator& anchor, const std::vector<Operand>& inputs);

}  // namespace hone
