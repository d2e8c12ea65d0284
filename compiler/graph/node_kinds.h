// What passes and fusion ask of a node, whichever operator it has.
#pragma once

#include "compiler/graph/graph.h"

namespace hone {

// A matmul or a convolution.
bool is_product(const Node& node);

// Whether it only shows its input's elements in another arrangement.
bool is_view(const Node& node);

// Whether it is an elementwise function whose result can leap when an operand's last bit changes: a rounding,
// a comparison or a cast to an integer. Rounding to a code (quantized.h) does not count.
bool has_jumps(const Node& node);

}  // namespace hone
