// The passes that keep a quantised graph in integers, each in the file of its name.
//
// They push each dequantise down and pull each quantise up until the two meet, and put integer arithmetic in
// the place of what lies between. A result is within one step of the float one. What none of them knows stays
// in float.
#pragma once

#include "compiler/graph/graph.h"

namespace hone {

// As fold_constants, but quantised constants stay integers.
bool fold_unquantized_constants(Graph& graph);

// Computed int8 becomes uint8, which is what dot product instructions take on the left.
bool make_unsigned(Graph& graph);

// Moves a dequantise below views, pads, gathers, concats and maxima.
bool sink_dequantize(Graph& graph);

// Moves a quantise above the same, and cancels it against a dequantise with its own parameters.
bool raise_quantize(Graph& graph);

// A product or a mean of dequantised values becomes an int32 one that is dequantised.
bool make_sums_integer(Graph& graph);

// A quantise of a clipped, linear function of dequantised values becomes a rescale.
bool fuse_rescales(Graph& graph);

// A quantise of any other function of one dequantised byte becomes a table.
bool tabulate_functions(Graph& graph);

bool make_softmax_integer(Graph& graph);

// An int32 product of centred bytes becomes one of the bytes themselves, less what their zero points add.
bool narrow_products(Graph& graph);

}  // namespace hone
