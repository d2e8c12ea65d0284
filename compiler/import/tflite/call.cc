#include "compiler/import/tflite/call.h"

#include <algorithm>
#include <cmath>

#include "compiler/graph/functions.h"

namespace hone::tflite_import {
namespace {

Value spread(const Operand& operand, DType dtype, const std::vector<double>& numbers) {
  const Value& value = operand.value;
  if (numbers.size() > 1 && !value.extent(operand.axis).is(std::ssize(numbers)))
    throw bad_input(std::to_string(numbers.size()) + " scales do not suit " + to_string(value.type()));
  return add_numbers(value.writer(), dtype, numbers,
                     numbers.size() > 1 ? value.rank() - 1 - normalize_axis(operand.axis, value.rank()) : 0);
}

Value zero_points_of(const Operand& operand) {
  return spread(operand, DType::int32, {operand.zero_points.begin(), operand.zero_points.end()});
}

}  // namespace

float Operand::scale() const {
  if (scales.size() != 1)
    throw bad_input("it takes tensors with one scale, not " + std::to_string(scales.size()));
  return static_cast<float>(scales[0]);
}

int64_t Operand::zero_point() const {
  scale();
  return zero_points[0];
}

Value Operand::centred() const { return add_node(centre_function(dtype), {value, zero_points_of(*this)}); }

Value Operand::real() const {
  if (is_complex) throw bad_input("it does not take complex numbers");
  if (scales.empty()) return dtype == DType::float16 ? cast(value, DType::float32) : value;
  if (size_of(dtype) == 8) return cast(value, DType::float32) * spread(*this, DType::float32, scales);
  return add_node(dequantize_function(dtype),
                  {value, spread(*this, DType::float32, scales), zero_points_of(*this)});
}

Value add_numbers(GraphWriter& writer, DType dtype, const std::vector<double>& numbers, int64_t axes_after) {
  const bool is_one = !numbers.empty() && std::ranges::count(numbers, numbers[0]) == std::ssize(numbers);
  Integers shape(is_one ? 0 : axes_after + 1, 1);
  if (!is_one) shape[0] = std::ssize(numbers);
  Tensor tensor(dtype, shape);
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set_real(i, numbers[i]);
  return {writer, writer.add_constant(tensor)};
}

const Operand& Call::operator[](size_t input) const {
  if (input < inputs_.size()) {
    if (const std::optional<Operand>& operand = inputs_[input]) return *operand;
  }
  throw bad_input("it lacks its input " + std::to_string(input));
}

bool Call::is_of_bytes(size_t count) const {
  for (size_t input = 0; input < count; ++input) {
    if (!(*this)[input].has_bytes()) return false;
  }
  return result().has_bytes();
}

Tensor Call::constant(size_t input) const {
  std::optional<Tensor> value = writer_.constant_of((*this)[input].value.id());
  if (!value) throw bad_input("its input " + std::to_string(input) + " must be a constant");
  return std::move(*value);
}

std::vector<Expr> Call::extents(size_t input) const {
  std::optional<std::vector<Expr>> elements = writer_.elements_of((*this)[input].value.id());
  if (!elements || is_float((*this)[input].dtype))
    throw bad_input("its input " + std::to_string(input) +
                    " must be integers that do not depend on the model's inputs");
  for (Expr& element : *elements) {
    element = writer_.extent_of(element);
    if (!holds_always(element >= INT32_MIN && element <= INT32_MAX))
      throw bad_input("its input " + std::to_string(input) + " has too large a number");
  }
  return std::move(*elements);
}

Integers Call::integers(size_t input) const {
  const std::optional<Integers> fixed = static_extents(extents(input));
  if (!fixed) throw bad_input("its input " + std::to_string(input) + " must be a constant");
  return *fixed;
}

int64_t Call::integer(size_t input) const {
  const Integers all = integers(input);
  if (all.size() != 1) throw bad_input("its input " + std::to_string(input) + " must be one number");
  return all[0];
}

Value Call::finish(const Value& real, int activation) const {
  Value value = real;
  if (activation != 0) {
    const auto [low, high] = limits_of(activation);
    value = std::isinf(high)
                ? call("relu", {value})
                : add_node(clip_function(value.dtype()), {value, value.scalar(low), value.scalar(high)});
  }
  if (result().scales.empty()) return value;
  if (size_of(result().dtype) > 2)
    throw bad_input("it cannot quantise to " + std::string(name_of(result().dtype)));
  return add_node(quantize_function(result().dtype, Ties::away_from_zero),
                  {value, add_numbers(writer_, DType::float32, {result().scale()}),
                   add_numbers(writer_, DType::int32, {static_cast<double>(result().zero_point())})});
}

std::pair<double, double> limits_of(int activation) {
  constexpr std::array<std::pair<double, double>, 4> kLimits{
      {{-HUGE_VAL, HUGE_VAL}, {0, HUGE_VAL}, {-1, 1}, {0, 6}}};
  if (activation < 0 || activation >= std::ssize(kLimits))
    throw bad_input("its fused activation " + std::to_string(activation) + " is not supported");
  return kLimits.at(activation);
}

Value to_planes(const Value& image) {
  if (image.rank() != 4) throw bad_input("it takes tensors of rank 4, not " + to_string(image.type()));
  return transpose(image, {0, 3, 1, 2});
}

Value from_planes(const Value& image) { return transpose(image, {0, 2, 3, 1}); }

}  // namespace hone::tflite_import
