// Predicates that classify nodes, for passes and fusion.
#pragma once

#include "compiler/graph/graph.h"

namespace hone {

// A matmul or a convolution.
bool is_product(const Node& node);

// A transpose, reshape, slice or broadcast: the node only re-indexes its input's elements.
bool is_view(const Node& node);

// Whether the node is a discontinuous elementwise function, whose result can jump when an operand's last bit
// changes: a rounding, a comparison or a cast to an integer. `to_code` (quantized.h) does not count.
bool has_jumps(const Node& node);

}  // namespace hone
