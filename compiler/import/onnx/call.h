// One ONNX node, as seen by the function that imports its operator. The accessors throw bad_input for an
// input or attribute that is missing or has the wrong kind.
#pragma once

#include <optional>

#include "compiler/import/onnx/model_file.h"
#include "compiler/import/value.h"
#include "support/error.h"

namespace hone::onnx_import {

using Integers = std::vector<int64_t>;

class Scope;
struct Outputs;

class Call {
 public:
  Call(const Operation& operation, std::vector<Value> inputs, int64_t opset, GraphWriter& writer,
       Scope& scope)
      : operation_(operation), inputs_(std::move(inputs)), opset_(opset), writer_(writer), scope_(scope) {}

  // The same node with other inputs and another opset, to pass to another operator's import function.
  Call with(std::vector<Value> inputs, int64_t opset) const {
    return {operation_, std::move(inputs), opset, writer_, scope_};
  }

  // A call with these inputs and the attributes and outputs of `other`, which must outlive the result.
  Call as(const Operation& other, std::vector<Value> inputs) const {
    return {other, std::move(inputs), opset_, writer_, scope_};
  }

  int64_t opset() const { return opset_; }
  GraphWriter& writer() const { return writer_; }
  int64_t output_count() const { return std::ssize(operation_.outputs); }
  bool wants_output(size_t index) const {
    return index < operation_.outputs.size() && !operation_.outputs[index].empty();
  }

  bool has(size_t input) const { return input < inputs_.size() && inputs_[input].defined(); }
  size_t input_count() const { return inputs_.size(); }
  const Value& operator[](size_t input) const;          // A tensor.
  const std::vector<Value>& items(size_t input) const;  // A sequence.
  const Value& any(size_t input) const;
  std::vector<Value> all() const;  // At least one.

  // These read an input's value at import time. Only `extent` and `extents` accept a value that depends on
  // dynamic dimensions; the others need a constant.
  Tensor constant(size_t input) const;
  double number(size_t input) const;  // The input must have one element.
  std::vector<double> numbers(size_t input) const;
  Integers integers(size_t input) const;
  Expr extent(size_t input) const;  // The input must have one element.
  std::vector<Expr> extents(size_t input) const;
  // Like `extents`, for non-negative values. These may also depend on data, and --max-extent then bounds
  // them.
  Shape sizes(size_t input) const;

  bool has(const std::string& attribute) const { return operation_.attributes.contains(attribute); }

  // T is one of Attribute's alternatives.
  template <typename T>
  const T& get(const std::string& attribute) const {
    if (!has(attribute)) throw bad_input("it lacks the attribute " + attribute);
    const T* value = std::get_if<T>(&operation_.attributes.at(attribute));
    if (value == nullptr) throw bad_input("its attribute " + attribute + " has the wrong type");
    return *value;
  }
  int64_t integer(const std::string& name, int64_t otherwise) const {
    return has(name) ? get<int64_t>(name) : otherwise;
  }
  bool flag(const std::string& name, bool otherwise = false) const {
    return has(name) ? get<int64_t>(name) != 0 : otherwise;
  }
  double real(const std::string& name, double otherwise) const {
    return has(name) ? get<double>(name) : otherwise;
  }
  Integers integers(const std::string& name, const Integers& otherwise) const {
    return has(name) ? get<Integers>(name) : otherwise;
  }
  // A string attribute that must be one of `choices`. The first is the default.
  std::string choice(const std::string& name, const std::vector<std::string>& choices) const;

  // A list that was an attribute until it became an input in opset `since`.
  std::optional<Integers> moved_list(const std::string& attribute, size_t input, int64_t since) const;

  // Imports the subgraph in the attribute, with `arguments` as its inputs.
  Outputs run_body(const std::string& attribute, const std::vector<Value>& arguments) const;

  Value add_constant(Tensor value) const { return {writer_, writer_.add_constant(std::move(value))}; }
  Value add_stored(const std::string& attribute) const;
  // An int64 tensor, whose elements may depend on dynamic dimensions.
  Value add_extents(const std::vector<Expr>& elements, const Shape& shape) const;

 private:
  const Operation& operation_;
  std::vector<Value> inputs_;
  int64_t opset_;
  GraphWriter& writer_;
  Scope& scope_;
};

// An operator's results. A single Value converts implicitly.
struct Outputs : std::vector<Value> {
  using vector::vector;
  Outputs(const Value& only) : vector{only} {}     // NOLINT(*-explicit-*)
  Outputs(vector all) : vector(std::move(all)) {}  // NOLINT(*-explicit-*)
};

void check_float(const Value& value);
void check_rank(const Value& value, int64_t least, int64_t most);

}  // namespace hone::onnx_import
