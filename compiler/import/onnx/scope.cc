#include "compiler/import/onnx/scope.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/import/control_flow.h"
#include "compiler/import/onnx/contradictions.h"
#include "compiler/import/onnx/narrow_operators.h"
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/order.h"
#include "compiler/import/onnx/schemas.h"

namespace hone::onnx_import {
namespace {

constexpr int kMaxDepth = 32;

// Thrown to skip a node that cannot be imported, when the Refusal already lists the cause.
struct Skipped : std::exception {};

std::string place_of(const Operation& operation) {
  return fmt::format("node '{}' ({})", operation.name, operation.type);
}

void check_declared_type(const Declaration& output, const Value& value) {
  if (output.element_type == 0 || !value.defined() || value.items() != nullptr) return;
  const NarrowType* narrow = narrow_type_of(output.element_type);
  const std::string_view declared = narrow != nullptr ? narrow->name : name_of(dtype_of(output.element_type));
  const std::string_view given =
      value.narrow_type() != nullptr ? value.narrow_type()->name : name_of(value.dtype());
  if (declared == given) return;
  throw bad_input(
      fmt::format("output '{}' is declared as {}, and its node gives {}", output.name, declared, given));
}

}  // namespace

int64_t check_opset(int64_t opset) {
  if (opset >= kOldestOpset && opset <= kNewestOpset) return opset;
  throw bad_input(
      fmt::format("opset {} is not supported; use one from {} to {}", opset, kOldestOpset, kNewestOpset));
}

std::string full_type(const Operation& operation) {
  return operation.domain.empty() ? operation.type : operation.domain + "." + operation.type;
}

Scope::Scope(GraphWriter& writer, const Model& model)
    : writer_(writer), model_(model), body_(model.graph), opset_(model.opset) {}

Scope::Scope(Scope& caller, const Body& body, const std::vector<Value>& arguments)
    : writer_(caller.writer_),
      model_(caller.model_),
      body_(body),
      opset_(caller.opset_),
      depth_(caller.depth_ + 1),
      prefix_(caller.prefix_) {
  if (depth_ > kMaxDepth)
    throw bad_input(fmt::format("functions and branches nest more than {} deep", kMaxDepth));
  if (arguments.size() > body.inputs.size())
    throw bad_input(
        fmt::format("it has {} inputs, and its body takes {}", arguments.size(), body.inputs.size()));
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    if (i < arguments.size() || !body.initializers.contains(body.inputs[i].name))
      define(body.inputs[i].name, i < arguments.size() ? arguments[i] : Value());
  }
}

// Only the scope that asks keeps the assumed value, because its assumptions do not hold in the scopes
// between.
Value Scope::find(const std::string& name) {
  if (outer_ == nullptr || values_.contains(name) || body_.initializers.contains(name))
    return find_stored(name);
  return values_[name] = as_assumed(writer_, outer_->find_stored(name));
}

Value Scope::find_stored(const std::string& name) {
  if (values_.contains(name)) return values_.at(name);
  if (const auto stored = body_.initializers.find(name); stored != body_.initializers.end()) {
    const Value constant(writer_, writer_.graph().add_constant(stored->second.read(), name));
    return values_[name] = constant.with_narrow_type(stored->second.narrow_type);
  }
  if (outer_ == nullptr && lost_.contains(name)) throw Skipped();
  if (outer_ == nullptr) throw bad_input("nothing gives '" + name + "' a value");
  return outer_->find_stored(name);
}

// Replaces attribute references with the enclosing function's values. A reference with no value is dropped.
Operation Scope::resolved(const Operation& operation) const {
  Operation result = operation;
  for (const auto& [name, attribute] : operation.attributes) {
    const auto* reference = std::get_if<AttributeReference>(&attribute);
    if (reference == nullptr) continue;
    result.attributes.erase(name);
    if (attributes_.contains(reference->name)) result.attributes[name] = attributes_.at(reference->name);
  }
  return result;
}

Outputs Scope::run_function(const Function& function, const Operation& call,
                            const std::vector<Value>& inputs) {
  for (const auto& attribute : call.attributes) {
    if (!function.attributes.contains(attribute.first) && !attribute.first.starts_with("__"))
      throw bad_input("the function has no attribute " + attribute.first);
  }
  Scope inner(*this, function.body, inputs);
  if (function.opset != 0) inner.opset_ = check_opset(function.opset);
  inner.attributes_ = call.attributes;
  inner.attributes_.insert(function.defaults.begin(), function.defaults.end());
  inner.prefix_ += call.name + "/";
  return inner.run();
}

Outputs Scope::run_node(const Operation& operation) {
  writer_.count_work();
  const std::string type = full_type(operation);
  const auto function = model_.functions.find(type);
  if (function == model_.functions.end()) {
    if (writer_.refusal().missing.contains(type)) throw Skipped();
    if (!operator_table().contains(type)) throw bad_input("the operator is not supported");
    check_schema(type, operation, opset_);
  }
  std::vector<Value> inputs;
  for (const std::string& name : operation.inputs) inputs.push_back(name.empty() ? Value() : find(name));
  if (function != model_.functions.end()) return run_function(function->second, operation, inputs);
  const Call call(operation, inputs, opset_, writer_, *this);
  check_no_contradiction(operation, call);
  writer_.set_name(prefix_ + operation.name);
  return import_with_narrow_types(type, call);
}

void Scope::run_and_define(const Operation& operation) {
  const Outputs outputs = run_node(resolved(operation));
  for (size_t i = 0; i < operation.outputs.size(); ++i) {
    if (operation.outputs[i].empty()) continue;
    if (i >= outputs.size()) throw bad_input(fmt::format("its output {} is not supported", i));
    define(operation.outputs[i], outputs[i]);
  }
}

Outputs Scope::results() {
  Outputs values;
  for (const Declaration& output : body_.outputs)
    check_declared_type(output, values.emplace_back(find(output.name)));
  return values;
}

Outputs Scope::run() {
  for (const Operation* operation : order_of(body_)) {
    try {
      run_and_define(*operation);
    } catch (const Unsuited& error) {
      throw error.at(place_of(*operation));
    } catch (const Error& error) {
      throw error.within(place_of(*operation));
    }
  }
  return results();
}

std::optional<Outputs> Scope::run_model() {
  for (const Declaration& input : body_.inputs) lost_.insert(input.name);
  for (const Operation* operation : order_of(body_)) {
    lost_.insert(operation->outputs.begin(), operation->outputs.end());
    try {
      writer_.attempt(place_of(*operation), [&] { run_and_define(*operation); });
    } catch (const Skipped&) {
      continue;
    }
  }
  return writer_.refusal().describe().empty() ? std::optional(results()) : std::nullopt;
}

Outputs Scope::run_branch(const Body& body, const std::vector<Value>& arguments) {
  Scope inner(*this, body, arguments);
  inner.outer_ = this;
  inner.attributes_ = attributes_;
  return inner.run();
}

}  // namespace hone::onnx_import
