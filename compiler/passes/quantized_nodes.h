// Internal to the passes: queries and builders that the integer passes share.
#pragma once

#include "compiler/graph/quantized.h"
#include "compiler/passes/rewriter.h"

namespace hone {

// The node if it dequantises 8-bit integers, else null.
const Node* dequantized_bytes(const Rewriter& g, NodeId id);

// Whether it is a quantise that rounds as ONNX does.
bool quantizes_to_even(const Node& node);

// The scale and zero point of a quantise or a dequantise, if they are per-tensor constants.
std::optional<Quantization> parameters_of(const Rewriter& g, const Node& node);

// The value of a constant, or of an elementwise function of constants that has not been folded yet.
std::optional<Tensor> value_of(const Rewriter& g, NodeId id);

NodeId add_scalar(Rewriter& g, DType dtype, double value);

// The number of leading inputs whose elements the node only moves or selects from. A monotonically increasing
// function, such as a quantise, commutes with the node on those inputs.
size_t moved_inputs(const Node& node);

// The node's operator, adapted for moving such a function across it. Only a constant pad changes: `convert`
// maps its fill value. Returns nothing if `convert` does.
std::optional<Operator> for_other_data(const Node& node,
                                       const std::function<std::optional<Expr>(double)>& convert);

// Converts `bytes` from int8 to uint8 or back, by adding or subtracting 128. Returns the converted bytes and
// their zero point.
std::pair<NodeId, NodeId> flip(Rewriter& g, NodeId bytes, NodeId zero_point);

}  // namespace hone
