// Shared by the attention operators: splitting and joining heads, and rotary embeddings.
#pragma once

#include "compiler/import/value.h"

namespace hone::onnx_import {

// [batch, length, heads * size] as [batch, length, heads, size].
Value split_heads(const Value& x, int64_t heads);

// [batch, heads, length, size] as [batch, length, heads * size].
Value join_heads(const Value& x);

// Rotary embedding (RoPE) of x [batch, length, heads, size], with cosines and sines [batch, length, pairs].
// Rotates the first 2 * pairs elements of each head and copies the rest. Pair k is the elements (2k, 2k + 1)
// if `interleaved`, and otherwise (k, k + pairs).
Value rotate(const Value& x, const Value& cosines, const Value& sines, bool interleaved);

}  // namespace hone::onnx_import
