#include "compiler/graph/shapes.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/graph/unsuited_sizes.h"
#include "support/error.h"

namespace hone {

void check_size(const Shape& shape) {
  if (std::ssize(shape) > kMaxRank) {
    throw bad_input(fmt::format("a tensor has {} axes, and the limit is {}", shape.size(), kMaxRank));
  }
  int64_t count = 1;
  for (const Expr& extent : shape) {
    const int64_t largest = extent.as_integer().value_or(extent->range.max);
    if (largest < 0) throw bad_input(fmt::format("the shape {} has a negative extent", to_string(shape)));
    // An empty axis does not excuse the others: strides are still their products.
    const int64_t factor = std::max<int64_t>(largest, 1);
    if (factor > kMaxElements / count) {
      throw Unsuited(
          fmt::format("the shape {} is too large: the limit is {} elements", to_string(shape), kMaxElements),
          element_count(shape) <= kMaxElements);
    }
    count *= factor;
  }
}

TensorType type_of(const Tensor& tensor) { return {tensor.dtype(), shape_of(tensor.shape())}; }

int64_t rank_of(const TensorType& type) { return std::ssize(type.shape); }

Expr equal_shapes(const Shape& a, const Shape& b) {
  Expr same = boolean(a.size() == b.size());
  for (size_t k = 0; k < std::min(a.size(), b.size()); ++k) same = same && equal(a[k], b[k]);
  return same;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  const size_t skipped = result.size() - shorter.size();
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    Expr& extent = result[skipped + axis];
    if (extent.is(1)) {
      extent = shorter[axis];
    } else if (!shorter[axis].is(1) && shorter[axis] != extent) {
      throw Unsuited(fmt::format("the shapes {} and {} do not broadcast", to_string(a), to_string(b)),
                     equal(shorter[axis], extent));
    }
  }
  return result;
}

Indices broadcast_indices(const Indices& indices, const Shape& shape) {
  Indices result(indices.end() - std::ssize(shape), indices.end());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis].is(1)) result[axis] = 0;
  }
  return result;
}

}  // namespace hone
