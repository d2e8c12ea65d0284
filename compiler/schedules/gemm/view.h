// Inside this folder: a matmul or a convolution as a batch of GEMMs,
//
//   result[batch, row, column] = sum over k of A[batch, row, k] * B[batch, k, column]
//
// in which a vector runs along the columns. A convolution's rows are its pixels, its batch is its groups, and
// its k has several axes.
#pragma once

#include <functional>

#include "compiler/tasks/task.h"

namespace hone {

struct GemmView {
  Expr batches;
  Expr rows;
  Expr columns;
  Shape outer_depth;  // The axes of k, apart from...
  Expr depth;         // ...the longest innermost run that has one stride in A.

  int64_t a_input = 0;  // Which of the task's inputs each is.
  int64_t b_input = 1;

  // Each gives indices into a tensor. Those of a convolution's data count from the start of its padding.
  std::function<Indices(const Expr& batch, const Expr& row, const Indices& outer, const Expr& k)> a_at;
  std::function<Indices(const Expr& batch, const Indices& outer, const Expr& k, const Expr& column)> b_at;
  std::function<Indices(const Expr& batch, const Expr& row, const Expr& column)> result_at;

  Expr whole_depth() const { return element_count(outer_depth) * depth; }
};

// With `transposed`, the transposed GEMM, whose vectors run along the matmul's rows.
GemmView view_of_matmul(const Task& task, bool transposed);

// `data` is how the data lies, with its padding.
GemmView view_of_conv(const Task& task, const Layout& data);

// The shape of a convolution's data with its padding.
Shape padded_shape(const Task& task);

}  // namespace hone
