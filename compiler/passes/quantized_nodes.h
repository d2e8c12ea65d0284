// Inside this folder: what the integer passes look for in a graph.
#pragma once

#include "compiler/graph/quantized.h"
#include "compiler/passes/rewriter.h"

namespace hone {

// The node if it dequantises 8-bit integers, else null.
const Node* dequantized_bytes(const Rewriter& g, NodeId id);

// Whether it is a quantise that rounds as ONNX does.
bool quantizes_to_even(const Node& node);

// Of a quantise or a dequantise, if they are constants that hold for the whole tensor.
std::optional<Quantization> parameters_of(const Rewriter& g, const Node& node);

// Also of a function of constants that has not been folded.
std::optional<Tensor> value_of(const Rewriter& g, NodeId id);

NodeId add_scalar(Rewriter& g, DType dtype, double value);

// How many of its first inputs hold elements that the node only moves or picks from, so that a rising
// function may come before it or after.
size_t moved_inputs(const Node& node);

// The node's operator for data on which such a function has been applied or undone. `convert` gives a pad's
// new value, or nothing if it has none.
std::optional<Operator> for_other_data(const Node& node,
                                       const std::function<std::optional<Expr>(double)>& convert);

// The same bytes as the other 8-bit type, and the zero point that goes with them.
std::pair<NodeId, NodeId> flip(Rewriter& g, NodeId bytes, NodeId zero_point);

}  // namespace hone
