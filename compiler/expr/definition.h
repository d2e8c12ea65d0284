// What an operator computes, as formulas for single elements. Shape inference, the interpreter,
// fusion, the reference kernel and the general schedule families all read this one description.
//
// Softmax over the rows of x, with x as tensor 0, is three stages:
//   1[i] = max over r of 0[i, r]
//   2[i] = sum over r of exp(0[i, r] - 1[i])
//   3[i, j] = exp(0[i, j] - 1[i]) / 2[i]
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "compiler/expr/expr.h"

namespace hone {

using Shape = std::vector<Expr>;
using Indices = std::vector<Expr>;

Shape shape_of(const std::vector<int64_t>& extents);
Expr element_count(const Shape& shape);

// The extents, or nothing if one is dynamic.
std::optional<std::vector<int64_t>> static_extents(const Shape& shape);

// Convert between an element's indices and its position in row-major order.
Expr flatten(const Indices& indices, const Shape& shape);
Indices unflatten(const Expr& position, const Shape& shape);

struct TensorType {
  DType dtype = DType::float32;
  Shape shape;

  bool operator==(const TensorType&) const = default;
};

enum class Reduction : uint8_t { none, sum, product, max, min };

// A reduction's initial value, and the step that adds `value` to its accumulator.
Expr identity_of(Reduction reduction, Type type);
Expr combine(Reduction reduction, const Expr& total, const Expr& value);

// One tensor: its element at `axes` is `body`, reduced over `reduce_axes`.
struct Stage {
  TensorType type;
  Indices axes;  // The variables i0, i1...
  Reduction reduction = Reduction::none;
  Shape reduce_shape;
  Indices reduce_axes;  // The variables r0, r1...
  Expr body;

  bool operator==(const Stage&) const = default;
};

Stage map_stage(const Shape& shape, const std::function<Expr(const Indices& i)>& body);
Stage reduce_stage(const Shape& shape, Reduction reduction, const Shape& reduce_shape,
                   const std::function<Expr(const Indices& i, const Indices& r)>& body);

// Tensors are numbered for Op::element: the inputs first, then the stages. A stage reads only lower numbers.
// The last stage is the result.
struct Definition {
  std::vector<TensorType> inputs;
  std::vector<Stage> stages;

  // Appends a stage, and returns its tensor number.
  int64_t add(Stage stage);

  const TensorType& type_of(int64_t tensor) const;
  Expr at(int64_t tensor, const Indices& indices) const;
  const Stage& result() const { return stages.back(); }
};

bool reads_dimensions(const Definition& definition);

// The total number of evaluations of the stages' bodies, at the largest dimensions. Saturates at 1e18.
int64_t steps_of(const Definition& definition);

std::string to_string(const Shape& shape);      // "1x64x56x56"; "scalar" for rank 0.
std::string to_string(const TensorType& type);  // "float32[1x64x56x56]"
std::string to_string(const Definition& definition);

}  // namespace hone
