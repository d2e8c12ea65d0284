// Inside this folder: tensors that pass between kernels in 16 bits.
#pragma once

#include "compiler/graph/graph.h"

namespace hone {

// A float32 tensor that every reader would round to bfloat16, or every one to float16, is rounded by the
// kernel that writes it, and its views follow. No result changes.
Graph hand_over_narrow(const Graph& graph);

}  // namespace hone
