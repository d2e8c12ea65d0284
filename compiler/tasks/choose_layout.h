// Inside this folder: the order in memory of a kernel's result.
#pragma once

#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/tasks/task.h"

namespace hone {

// Whether the views and outputs that read `result` need fewer copies if it is NCHW than if it is NHWC.
bool is_wanted_in_planes(const Graph& graph, const std::vector<std::vector<NodeId>>& users, NodeId result);

// Of the dense layouts that the anchor writes at full speed, the one that leaves the fewest copies to the
// views and outputs after `result`. So attention's product is written with its heads already merged.
Layout choose_layout(const Graph& graph, const std::vector<std::vector<NodeId>>& users, NodeId result,
                     const Operator& anchor, const std::vector<Operand>& inputs);

}  // namespace hone
