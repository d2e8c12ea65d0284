// Internal to the passes: builds a rescale (a requantisation), which evaluates a linear function of integer
// tensors in int32 fixed point, and rounds and clips the result.
#pragma once

#include "compiler/passes/quantized_nodes.h"

namespace hone {

// The sum of integers * factor over the terms, plus the offset. The factors and the offset are float64
// tensors, which broadcast with the integers.
struct Linear {
  struct Term {
    NodeId integers = 0;
    double bound = 0;  // An upper bound on the integers' magnitudes.
    Tensor factor;
  };

  std::vector<Term> terms;
  Tensor offset;
  double rounding = 0;  // A bound on the rounding error of the model's float32 additions of constants.
};

Tensor real_scalar(double value);
// The largest magnitude in a float64 tensor. NaN counts as infinite.
double largest(const Tensor& values);
// Applies a binary function from compiler/graph/functions.h to two float64 tensors.
Tensor compute(std::string_view function, const Tensor& a, const Tensor& b);

// Adds nodes that compute round(value) + zero_point, clipped to `range`. Returns nothing if 32-bit arithmetic
// cannot keep the error to a small fraction of a quantisation step.
Replacement add_rescale(Rewriter& g, const Linear& value, int64_t zero_point, Range range, DType to);

}  // namespace hone
