// The passes that keep a quantised graph in integers, each in the file of its name.
//
// They push each dequantise down and pull each quantise up until the two meet, and replace the float
// operations between them with integer arithmetic. A result is within one quantisation step of the float
// result. Patterns that no pass recognises stay in float.
#pragma once

#include "compiler/graph/graph.h"

namespace hone {

// As fold_constants, but quantised constants stay integers.
bool fold_unquantized_constants(Graph& graph);

// Converts int8 activations to uint8, which dot product instructions take as their left operand.
bool make_unsigned(Graph& graph);

// Moves a dequantise below views, pads, gathers, concats, max-pools, and max and min reductions.
bool sink_dequantize(Graph& graph);

// Moves a quantise above the same operators, except slices and gathers, and cancels it against a dequantise
// with equal parameters.
bool raise_quantize(Graph& graph);

// Turns a matmul, convolution, multiplication, sum or mean of dequantised values into the same operation in
// int32, followed by one dequantise.
bool make_sums_integer(Graph& graph);

// Replaces a quantise of a clipped, linear function of dequantised values with a fixed-point rescale.
bool fuse_rescales(Graph& graph);

// Replaces a quantise of any other elementwise function of one 8-bit tensor with a lookup table.
bool tabulate_functions(Graph& graph);

bool make_softmax_integer(Graph& graph);

// Turns an int32 matmul or convolution of (byte - zero point) operands into one that multiplies the bytes
// themselves, followed by corrections for the zero points.
bool narrow_products(Graph& graph);

}  // namespace hone
