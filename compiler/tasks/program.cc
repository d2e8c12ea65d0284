#include "compiler/tasks/program.h"

#include "compiler/expr/extents.h"
#include "compiler/expr/rewrite.h"

namespace hone {

Expr value_read() { return variable("read"); }

Shape ProgramPort::bound(const std::vector<Expr>& found_dims) const {
  Shape shape;
  for (const Expr& extent : type.shape) {
    const Expr at_largest = substitute(extent, found_dims, shape_of(largest_dims(found_dims)));
    shape.push_back(holds_always(extent <= at_largest) ? at_largest : range_over_sizes(extent).max);
  }
  return shape;
}

}  // namespace hone
