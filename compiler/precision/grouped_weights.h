// Inside this folder: a float32 matmul's weights, rounded to a few bits in blocks, as op::BlockMatMul takes
// them.
#pragma once

#include "compiler/precision/integer_weights.h"

namespace hone {

// The operator for Scheme::int8_groups or int4_groups.
op::BlockMatMul block_matmul_for(Scheme scheme);

// Quantises the weights, filling in only `codes` and `scales`. K must be a multiple of the block length.
IntegerWeights round_in_blocks(const WeightColumns& weights, const op::BlockMatMul& op);

}  // namespace hone
