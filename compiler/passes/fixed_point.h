// Inside this folder: a linear function of integers, rounded and clipped, in int32 arithmetic.
#pragma once

#include "compiler/passes/quantized_nodes.h"

namespace hone {

// The tensors are float64, and broadcast as the integers do.
struct Linear {
  struct Term {
    NodeId integers = 0;
    double bound = 0;  // On their magnitudes.
    Tensor factor;
  };

  std::vector<Term> terms;
  Tensor offset;
  double rounding = 0;  // How far the float32 additions of constants may have moved it.
};

Tensor real_scalar(double value);
// Of the magnitudes. NaN counts as infinite.
double largest(const Tensor& values);
// A function of compiler/graph/functions.h, of two such tensors.
Tensor compute(std::string_view function, const Tensor& a, const Tensor& b);

// round(value) + zero_point, clipped to the range. Nothing if 32 bits cannot do that to a small part of a
// step.
Replacement add_rescale(Rewriter& g, const Linear& value, int64_t zero_point, Range range, DType to);

}  // namespace hone
