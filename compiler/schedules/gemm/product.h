// Inside this folder: a matmul or a convolution as a batch of matrix products,
//
//   result[batch, row, column] = sum over k of left[batch, row, k] * right[batch, k, column]
//
// in which a vector runs along the columns. A convolution's rows are its pixels, its batch is its groups, and
// its k has several axes.
#pragma once

#include <functional>

#include "compiler/tasks/task.h"

namespace hone {

struct Product {
  Expr batches;
  Expr rows;
  Expr columns;
  Shape outer_depth;  // The axes of k, apart from...
  Expr depth;         // ...the longest innermost run that has one stride in the left operand.

  int64_t left = 0;  // Which of the task's inputs each is.
  int64_t right = 1;

  // Each gives indices into a tensor. Those of a convolution's data count from the start of its padding.
  std::function<Indices(const Expr& batch, const Expr& row, const Indices& outer, const Expr& k)> left_at;
  std::function<Indices(const Expr& batch, const Indices& outer, const Expr& k, const Expr& column)> right_at;
  std::function<Indices(const Expr& batch, const Expr& row, const Expr& column)> result_at;

  Expr whole_depth() const { return element_count(outer_depth) * depth; }
};

// With `turned`, the transposed product, whose vectors run along the matmul's rows.
Product matmul_product(const Task& task, bool turned);

// `data` is how the data lies, with its padding.
Product conv_product(const Task& task, const Layout& data);

// The shape of a convolution's data with its padding.
Shape padded_shape(const Task& task);

}  // namespace hone
