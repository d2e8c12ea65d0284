#include <fmt/format.h>

#include <string>

#include "compiler/expr/rewrite.h"
#include "compiler/graph/definitions.h"
#include "compiler/graph/shapes.h"
#include "support/error.h"

namespace hone {

Expr argument(int64_t position, DType dtype) { return variable("x" + std::to_string(position), {dtype}); }

Expr apply_formula(const op::Elementwise& op, const std::vector<Expr>& values) {
  return rewrite(op.formula, [&](const Expr& expr) {
    if (expr->op != Op::variable) return expr;
    const size_t position = std::stoul(expr->name.substr(1));
    if (position >= values.size()) {
      throw bad_input(fmt::format("{} takes more than {} inputs", op.name, values.size()));
    }
    const DType dtype = values[position]->type.dtype;
    if (dtype != expr->type.dtype) {
      throw bad_input(fmt::format("input {} of {} is {}, and must be {}", position, op.name, name_of(dtype),
                                  name_of(expr->type.dtype)));
    }
    return values[position];
  });
}

std::vector<Expr> op::elements_at(const Definition& definition, const Indices& indices) {
  std::vector<Expr> values;
  for (const TensorType& input : definition.inputs)
    values.push_back(definition.at(std::ssize(values), broadcast_indices(indices, input.shape)));
  return values;
}

void op::add_stages(const Elementwise& op, Definition& definition) {
  Shape shape;
  for (const TensorType& input : definition.inputs) shape = broadcast_shapes(shape, input.shape);
  definition.add(
      map_stage(shape, [&](const Indices& i) { return apply_formula(op, elements_at(definition, i)); }));
}

}  // namespace hone
