#include "compiler/import/reshapes.h"

#include <algorithm>

#include "compiler/expr/rewrite.h"
#include "compiler/graph/shapes.h"
#include "compiler/graph/unsuited_sizes.h"

namespace hone {
namespace {

// The extent by which `others` must be multiplied to have as many elements as `whole`. It is rounded down if
// the division is not exact.
Expr remaining_extent(Shape whole, Shape others) {
  for (Expr& extent : others) {
    const auto same = std::ranges::find(whole, extent);
    if (same != whole.end() && !extent.is(0)) *same = extent = 1;
  }
  const Expr count = element_count(whole);
  return divide_exactly(count, element_count(others)).value_or(count / element_count(others));
}

}  // namespace

Shape completed(Shape shape, const TensorType& input) {
  const auto unknown = std::ranges::find(shape, Expr(-1));
  if (unknown == shape.end()) return shape;
  *unknown = 1;
  check_size(shape);
  if (element_count(shape).is(0))
    throw bad_input("it cannot infer an extent beside one of 0, for " + to_string(input));
  *unknown = settle(remaining_extent(input.shape, shape));
  return shape;
}

Value squeeze_given_or_all(const Value& value, std::vector<int64_t> axes) {
  if (!axes.empty()) return squeeze(value, axes);
  for (int64_t axis = 0; axis < value.rank(); ++axis) {
    const Expr is_one = settle(equal(value.extent(axis), 1));
    if (is_one->op != Op::constant)
      throw Unsuited("its rank would depend on a dynamic dimension; give it axes", !is_one);
    if (is_one.is(1)) axes.push_back(axis);
  }
  return squeeze(value, axes);
}

}  // namespace hone
