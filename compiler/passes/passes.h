// The passes, each in the file of its name. Each says whether it changed the graph, and may leave dead nodes.
//
// A pass may change the last bits of a float. It may not drop a rounding that a model could rely on, nor
// change what infinities, NaN and zeros of either sign give.
#pragma once

#include "compiler/graph/graph.h"

namespace hone {

// Makes one node of nodes that compute the same, and of equal constants.
bool merge_common_nodes(Graph& graph);

// A zero divisor, or NaN on its way to an integer, is no bad input where a selection discards the result.
bool mask_discarded_checks(Graph& graph);

// Computes nodes whose inputs are constants, unless the result is much larger than they are.
bool fold_constants(Graph& graph);

// Removes what does nothing (x * 1, a cast to the same type), and turns small powers into products.
bool simplify_arithmetic(Graph& graph);

// Joins chains of reshapes and of transposes. A transpose that moves no data becomes a reshape.
bool simplify_views(Graph& graph);

// Moves reshapes and transposes below elementwise functions, where they meet each other and free the function
// to fuse with what is above.
bool sink_views(Graph& graph);

// A transpose of a matmul's operand becomes the matmul's flag.
bool fold_transposes_into_matmuls(Graph& graph);
// Only that of weights which have other readers too, and of which folding constants would make a second copy.
bool fold_transposes_of_tied_weights(Graph& graph);

// A pad becomes part of the convolution or pool that reads it, where its value is what they pad with.
bool fold_pads(Graph& graph);

// A constant scale and shift for each channel goes into the weights and bias of a convolution or matmul.
bool fold_batch_norm(Graph& graph);

// Finds LayerNorm where an exporter has written it out.
bool recognize_layer_norm(Graph& graph);

// Finds GELU and SiLU where an exporter has written them out.
bool recognize_activations(Graph& graph);

// A max-pool goes before its ReLU, which then has fewer elements.
bool pool_before_relu(Graph& graph);

// A mean over all the spatial axes becomes an average pool.
bool mean_to_pool(Graph& graph);

// A GroupNorm or InstanceNorm of channels-last data becomes two reductions and an elementwise function.
bool split_group_norms(Graph& graph);

// A pointwise convolution goes before the resize that enlarges its data, where it has fewer pixels.
bool convolve_before_upsampling(Graph& graph);

// Flattens nested concats, joins neighbouring slices in one, and lets a slice of one read its input.
bool simplify_concats(Graph& graph);

// A slice, reshape or transpose of one repeated value is that value, broadcast.
bool simplify_splats(Graph& graph);

// Two casts become one or none, where the first loses nothing.
bool remove_redundant_casts(Graph& graph);

// Matmuls of one operand by constant weights become one, as Q, K and V do.
bool merge_sibling_matmuls(Graph& graph);

// Denormal weights and biases beside ordinary ones become zero, in layers whose results only later layers
// see.
bool zero_dead_weights(Graph& graph);

// In a decoder, computes only the last position of what only the last position is taken from.
bool raise_last_position(Graph& graph);

// Finds attention where an exporter has written it out, with its grouped heads of up to so many elements.
bool recognize_attention(Graph& graph, int64_t largest_head = INT64_MAX);

// What makes an attention's queries and its mask becomes part of its formulas.
bool fuse_into_attention(Graph& graph);

// A table that is both looked up and multiplied by becomes one constant, however an exporter has transposed
// it.
bool tie_embeddings(Graph& graph);

// Stores a matmul's float32 weights as bfloat16 where that changes none of them, as in a model that was
// trained so.
bool narrow_exact_weights(Graph& graph);

// Keeps a decoder's caches in float16. One whose caches are inside branches is bad input.
void narrow_caches(Graph& graph);

// For a target with no kernel for weights in blocks: decodes them, for a matmul in float32.
bool widen_block_weights(Graph& graph);

// For a GPU: float32 products multiply in this arithmetic.
bool use_tensor_cores(Graph& graph, op::Arithmetic arithmetic);

// For a GPU: a tensor that such a product rounds to this type is stored in it.
bool narrow_factors(Graph& graph, DType dtype);

// Puts constants of one element into the formulas that read them. No other pass knows the resulting
// functions.
bool inline_scalars(Graph& graph);

}  // namespace hone
