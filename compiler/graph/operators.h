// The core operators, to which the importers reduce everything else. Each has one result, and means
// what `define` says. Axes are logical, in ONNX's order: memory layouts are chosen later.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "compiler/expr/definition.h"
#include "support/tensor.h"

namespace hone::op {

struct Input {};

struct Constant {
  Tensor value;
};

// `formula` over `argument(k, dtype)`, which stands for input k, broadcast as in NumPy.
struct Elementwise {
  std::string name;  // "add", "relu", "gelu"...
  Expr formula;
};

// Two inputs of rank 2 or more, whose leading axes broadcast. A flag swaps that input's last two axes.
struct MatMul {
  bool transpose_a = false;
  bool transpose_b = false;
};

// One entry for each spatial axis.
struct Window {
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  std::vector<int64_t> pads_before;
  std::vector<int64_t> pads_after;
};

// Data [batch, channels, spatial...] and weights [outputs, channels / groups, kernel...], padded with zeros.
// A bias is an Elementwise after it.
struct Conv {
  Window window;
  int64_t groups = 1;
};

// Result axis k is input axis permutation[k].
struct Transpose {
  std::vector<int64_t> permutation;
};

struct Reshape {
  Shape shape;
};

}  // namespace hone::op

namespace hone {

using Operator =
    std::variant<op::Input, op::Constant, op::Elementwise, op::MatMul, op::Conv, op::Transpose, op::Reshape>;

Expr argument(int64_t position, DType dtype);

// "matmul", "conv", "pool", "pad", "softmax", "layer_norm", "reduce", "gather", "concat", "elementwise"...
std::string kind_of(const Operator& op);

// The operator applied to inputs of these types. Types that do not suit it are bad input.
// Not for Input and Constant.
Definition define(const Operator& op, const std::vector<TensorType>& inputs);

}  // namespace hone
