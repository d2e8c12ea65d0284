// The passes, each in the file of its name. Each returns whether it changed the graph, and may leave dead
// nodes.
//
// A pass may change the last bits of a float. It may not drop a rounding that a model could rely on, nor
// change the results for infinities, NaN and signed zeros.
#pragma once

#include "compiler/graph/graph.h"

namespace hone {

// Common subexpression elimination: merges nodes that compute the same value, and equal constants.
bool merge_common_nodes(Graph& graph);

// Disables run-time checks (a zero divisor, NaN cast to an integer) for the elements that a `where` discards.
bool mask_discarded_checks(Graph& graph);

// Computes nodes whose inputs are constants, unless the result is much larger than they are.
bool fold_constants(Graph& graph);

// Removes identities (x * 1, a cast to the same type), and turns small powers into multiplications.
bool simplify_arithmetic(Graph& graph);

// Joins chains of reshapes and of transposes. A transpose that moves no data becomes a reshape.
bool simplify_views(Graph& graph);

// Moves reshapes and transposes below elementwise functions, so that the views can merge or cancel and the
// function can fuse with its producer.
bool sink_views(Graph& graph);

// A transpose of a matmul's operand becomes the matmul's flag.
bool fold_transposes_into_matmuls(Graph& graph);
// The same, but only for constant weights that have other readers too. Constant folding would otherwise store
// a second, transposed copy of them.
bool fold_transposes_of_tied_weights(Graph& graph);

// Folds a pad into the convolution or pool that reads it, if that operator pads with the same value.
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

// Flattens nested concats, and merges a concat's inputs that are adjacent slices of one tensor. A slice that
// lies within one input of a concat reads that input directly.
bool simplify_concats(Graph& graph);

// A slice, reshape or transpose of one repeated value is that value, broadcast.
bool simplify_splats(Graph& graph);

// Merges two consecutive casts into one or none, if the first is lossless.
bool remove_redundant_casts(Graph& graph);

// Merges matmuls that multiply the same input by different constant weights, such as the Q, K and V
// projections, into one.
bool merge_sibling_matmuls(Graph& graph);

// Flushes denormal weights and biases to zero, in tensors that also hold ordinary values, and in layers whose
// results reach the outputs only through later layers.
bool zero_dead_weights(Graph& graph);

// Moves a decoder's slice of the last position up the graph, so that the nodes it passes compute only that
// position.
bool raise_last_position(Graph& graph);

// Finds attention where an exporter has written it out, including grouped-query attention. Skips it if a head
// has more than `largest_head` elements.
bool recognize_attention(Graph& graph, int64_t largest_head = INT64_MAX);

// Inlines the nodes that compute an attention's queries and mask into the attention's formulas.
bool fuse_into_attention(Graph& graph);

// Makes a matmul share the embedding table that a gather reads, if its weights are a transposed copy of it.
bool tie_embeddings(Graph& graph);

// Stores a matmul's float32 weights as bfloat16 if that is exact for all of them, as in a model that was
// trained in bfloat16.
bool narrow_exact_weights(Graph& graph);

// Stores a decoder's KV caches in float16. A decoder whose caches are read inside branches is bad input.
void narrow_caches(Graph& graph);

// For a target with no kernel for block-quantised weights: decodes them, for a float32 matmul.
bool widen_block_weights(Graph& graph);

// For a GPU: sets the arithmetic of float32 matmuls, convolutions and attention.
bool use_tensor_cores(Graph& graph, op::Arithmetic arithmetic);

// For a GPU: stores a tensor in `dtype` if a matmul, convolution or attention would round it to that anyway.
bool narrow_factors(Graph& graph, DType dtype);

// Inlines one-element constants into the elementwise formulas that read them. It must run last, because no
// other pass recognises the resulting functions.
bool inline_scalars(Graph& graph);

}  // namespace hone
