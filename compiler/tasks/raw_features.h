// Inside this folder: convolutions whose input channels may differ in scale by orders of magnitude.
#pragma once

#include "compiler/graph/graph.h"

namespace hone {

// Whether the node convolves data that has passed through no GEMM, with weights that compensate for channels
// of very different scales, such as a pressure in pascals beside a humidity. A large channel would then hide
// an outlier in a small one from Winograd's guard.
bool convolves_raw_features(const Graph& graph, NodeId conv);

}  // namespace hone
