// An optimised graph, with each layer in the precision that a recipe gives it.
#pragma once

#include "compiler/precision/layer_writer.h"

namespace hone {

// A recipe that does not suit the layers is bad input.
Graph lower_precision(const Graph& graph, const std::vector<Layer>& layers, const Recipe& recipe,
                      RoundedWeights& rounded);
Graph lower_precision(const Graph& graph, const std::vector<Layer>& layers, const Recipe& recipe);

}  // namespace hone
