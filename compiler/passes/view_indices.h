// Internal to the passes: maps indices through views (reshapes, transposes, slices and broadcasts).
#pragma once

#include <optional>

#include "compiler/passes/rewriter.h"

namespace hone {

// The indices of the input element that the view shows at `at`. Returns nothing if the node is not a view, or
// is a reshape whose mapping would divide by a dynamic extent.
std::optional<Indices> indices_behind(const Rewriter& g, const Node& view, const Indices& at);

}  // namespace hone
