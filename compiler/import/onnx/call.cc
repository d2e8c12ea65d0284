#include "compiler/import/onnx/call.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/import/found_extents.h"
#include "compiler/import/onnx/scope.h"
#include "support/text.h"

namespace hone::onnx_import {
namespace {

Error not_known(size_t input) {
  return bad_input(
      fmt::format("its input {} decides a shape or a rule, so it must follow from constants and input "
                  "shapes; --constant makes one of the model's inputs a constant",
                  input));
}

}  // namespace

const Value& Call::operator[](size_t input) const {
  if (any(input).items() != nullptr)
    throw bad_input(fmt::format("its input {} must be a tensor, not a sequence", input));
  return any(input);
}

const std::vector<Value>& Call::items(size_t input) const {
  if (any(input).items() == nullptr) throw bad_input(fmt::format("its input {} must be a sequence", input));
  return *any(input).items();
}

const Value& Call::any(size_t input) const {
  if (!has(input)) throw bad_input(fmt::format("its input {} is missing", input));
  return inputs_[input];
}

std::vector<Value> Call::all() const {
  std::vector<Value> values{(*this)[0]};
  while (values.size() < inputs_.size()) values.push_back((*this)[values.size()]);
  return values;
}

Tensor Call::constant(size_t input) const {
  const std::optional<Tensor> value = writer_.constant_of((*this)[input].id());
  if (!value) throw not_known(input);
  return *value;
}

double Call::number(size_t input) const {
  const Tensor value = constant(input);
  if (value.size() != 1)
    throw bad_input(fmt::format("its input {} must be one number, not {}", input, value.size()));
  return value.real_at(0);
}

std::vector<Expr> Call::extents(size_t input) const {
  const Value& value = (*this)[input];
  if (is_float(value.dtype()))
    throw bad_input(fmt::format("its input {} must be integers, not {}", input, to_string(value.type())));
  std::optional<std::vector<Expr>> elements = writer_.elements_of(value.id());
  if (!elements) throw not_known(input);
  for (Expr& element : *elements) element = writer_.extent_of(element);
  return *elements;
}

Shape Call::sizes(size_t input) const {
  if (writer_.elements_of((*this)[input].id()) || is_float((*this)[input].dtype())) return extents(input);
  Shape all = known_extents_in((*this)[input]);
  for (int64_t k = 0; k < std::ssize(all); ++k) all[k] = extent_in((*this)[input], k);
  return all;
}

Value Call::add_stored(const std::string& attribute) const {
  const auto& stored = get<StoredTensor>(attribute);
  return add_constant(stored.read()).with_narrow_type(stored.narrow_type);
}

std::vector<double> Call::numbers(size_t input) const {
  const Tensor value = constant(input);
  std::vector<double> all(value.size());
  for (int64_t i = 0; i < value.size(); ++i) all[i] = value.real_at(i);
  return all;
}

Expr Call::extent(size_t input) const {
  const std::vector<Expr> all = extents(input);
  if (all.size() != 1)
    throw bad_input(fmt::format("its input {} must be one number, not {}", input, all.size()));
  return all[0];
}

Outputs Call::run_body(const std::string& attribute, const std::vector<Value>& arguments) const {
  return scope_.run_branch(*get<std::shared_ptr<const Body>>(attribute), arguments);
}

Integers Call::integers(size_t input) const {
  const std::optional<Integers> values = static_extents(extents(input));
  if (!values) throw bad_input(fmt::format("its input {} cannot depend on a dynamic dimension", input));
  return *values;
}

std::string Call::choice(const std::string& name, const std::vector<std::string>& choices) const {
  std::string chosen = has(name) ? get<std::string>(name) : choices[0];
  if (std::ranges::count(choices, chosen) == 0) {
    throw bad_input(fmt::format("the {} '{}' is not supported; the choices are {}", name, chosen,
                                list_in_words(choices)));
  }
  return chosen;
}

std::optional<Integers> Call::moved_list(const std::string& attribute, size_t input, int64_t since) const {
  if (opset_ >= since) return has(input) ? std::optional(integers(input)) : std::nullopt;
  return has(attribute) ? std::optional(get<Integers>(attribute)) : std::nullopt;
}

Value Call::add_extents(const std::vector<Expr>& elements, const Shape& shape) const {
  return tensor_of_extents(writer_, elements, shape);
}

void check_float(const Value& value) {
  if (!is_float(value.dtype())) throw bad_input("it takes floats, not " + to_string(value.type()));
}

void check_rank(const Value& value, int64_t least, int64_t most) {
  if (value.rank() >= least && value.rank() <= most) return;
  const std::string wanted = least == most ? "" : value.rank() < least ? "at least " : "at most ";
  throw bad_input(fmt::format("it takes a tensor of rank {}{}, not {}", wanted,
                              value.rank() < least ? least : most, to_string(value.type())));
}

}  // namespace hone::onnx_import
