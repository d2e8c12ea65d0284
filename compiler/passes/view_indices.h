// Inside this folder: following an element through views.
#pragma once

#include <optional>

#include "compiler/passes/rewriter.h"

namespace hone {

// Where a view reads its input for these indices. Nothing for another node, or for a reshape that would have
// to divide by a dynamic extent.
std::optional<Indices> indices_behind(const Rewriter& g, const Node& view, const Indices& at);

}  // namespace hone
