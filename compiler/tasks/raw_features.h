// Inside this folder: convolutions whose data's channels may differ in size by orders of magnitude.
#pragma once

#include "compiler/graph/graph.h"

namespace hone {

// Whether it is a convolution of data that no layer has mixed yet, and its weights make up for channels of
// very different sizes, such as a pressure in pascals beside a humidity. A large channel would then hide an
// outlier in a small one from Winograd's guard.
bool convolves_raw_features(const Graph& graph, NodeId conv);

}  // namespace hone
