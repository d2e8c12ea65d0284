// Inside this folder: views, the operators that change only the strides and the start of their input.
#pragma once

#include <optional>

#include "compiler/graph/node_kinds.h"
#include "compiler/tasks/layout.h"

namespace hone {

// The view's layout over its input's memory. Nothing for a reshape that strides cannot express.
std::optional<Layout> layout_of_view(const Graph& graph, NodeId view, const Layout& input);

}  // namespace hone
