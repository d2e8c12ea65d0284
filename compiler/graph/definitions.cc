#include "compiler/graph/definitions.h"

#include <fmt/format.h>

#include "compiler/graph/shapes.h"
#include "support/error.h"

namespace hone::op {

void check_input_count(const Inputs& inputs, int64_t count) {
  if (std::ssize(inputs) != count) {
    throw bad_input(fmt::format("it takes {} inputs, not {}", count, inputs.size()));
  }
}

void check_same_dtype(const Inputs& inputs) {
  for (const TensorType& input : inputs) {
    if (input.dtype != inputs[0].dtype) {
      throw bad_input(
          fmt::format("the inputs {} and {} differ in type", to_string(inputs[0]), to_string(input)));
    }
  }
}

void check_float(const TensorType& input) {
  if (!is_float(input.dtype)) throw bad_input(fmt::format("it takes floats, not {}", to_string(input)));
}

void check_axis(int64_t axis, const TensorType& input) {
  if (axis < 0 || axis >= rank_of(input)) {
    throw bad_input(fmt::format("{} has no axis {}", to_string(input), axis));
  }
}

Expr divide_by_count(const Expr& total, const Expr& count) {
  return apply(Op::div, {total, cast(total->type.dtype, count)});
}

}  // namespace hone::op

namespace hone {

Definition define(const Operator& op, const std::vector<TensorType>& inputs) {
  Definition definition{.inputs = inputs};
  std::visit(
      [&](const auto& alternative) {
        if constexpr (requires { add_stages(alternative, definition); }) add_stages(alternative, definition);
      },
      op);
  ensure(!definition.stages.empty(), "inputs and constants are not asked for a definition");
  check_size(definition.result().type.shape);
  return definition;
}

}  // namespace hone
