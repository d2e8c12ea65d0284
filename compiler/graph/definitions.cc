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

void check_factors(const Inputs& inputs, Arithmetic arithmetic) {
  check_input_count(inputs, arithmetic == Arithmetic::byte_blocks ? 5 : 2);
  if (arithmetic == Arithmetic::plain) check_same_dtype(inputs);
  if (inputs[0].dtype == DType::boolean) throw bad_input("it takes numbers, not bool");
}

Expr rounded(const Expr& factor, Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::tf32) return bitcast(DType::float32, tf32_bits(factor));
  return cast(DType::float32, cast(narrow_type_of(arithmetic).value_or(DType::float32), factor));
}

Expr multiply(const Expr& a, const Expr& b, Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::plain) return a * b;
  if (arithmetic == Arithmetic::bfloat16_weights) return a * cast(DType::float32, b);
  if (arithmetic == Arithmetic::widened || arithmetic == Arithmetic::byte_blocks)
    return cast(DType::int32, a) * cast(DType::int32, b);
  if (arithmetic == Arithmetic::float16_weights) return a * rounded(b, Arithmetic::float16);
  return rounded(a, arithmetic) * rounded(b, arithmetic);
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
  ensure(!definition.stages.empty(),
         "inputs, constants and control operators are not asked for a definition");
  check_size(definition.result().type.shape);
  return definition;
}

TensorType result_type(const Operator& op, const std::vector<TensorType>& inputs) {
  if (const auto* result = std::get_if<op::Result>(&op)) return result->type;
  return is_control(op) ? TensorType{DType::boolean, {}} : define(op, inputs).result().type;
}

}  // namespace hone
