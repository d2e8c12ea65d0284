// What the operators of attention share: tensors in heads, and rotary embeddings.
#pragma once

#include "compiler/import/value.h"

namespace hone::onnx_import {

// [batch, length, heads * size] as [batch, length, heads, size].
Value split_heads(const Value& x, int64_t heads);

// [batch, heads, length, size] as [batch, length, heads * size].
Value join_heads(const Value& x);

// Turns pairs of the first elements of each head of [batch, length, heads, size], by the angles of [batch,
// length, pairs]. A pair is two neighbours if they are `interleaved`, and otherwise lies as far apart as
// there are pairs.
Value rotate(const Value& x, const Value& cosines, const Value& sines, bool interleaved);

}  // namespace hone::onnx_import
