#include "compiler/import/onnx/scope.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/order.h"

namespace hone::onnx_import {
namespace {

constexpr int kMaxDepth = 32;

}  // namespace

std::string full_type(const Operation& operation) {
  return operation.domain.empty() ? operation.type : operation.domain + "." + operation.type;
}

Scope::Scope(Scope& caller, const Body& body, const std::vector<Value>& arguments)
    : writer_(caller.writer_),
      model_(caller.model_),
      body_(body),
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

Value Scope::find(const std::string& name) {
  if (values_.contains(name)) return values_.at(name);
  if (body_.initializers.contains(name))
    return values_[name] = {writer_, writer_.graph().add_constant(body_.initializers.at(name)(), name)};
  if (outer_ == nullptr) throw bad_input("nothing gives '" + name + "' a value");
  return outer_->find(name);
}

// With the function's attributes in the place of references to them.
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

Outputs Scope::run_node(const Operation& operation) {
  writer_.count_work();
  std::vector<Value> inputs;
  for (const std::string& name : operation.inputs) inputs.push_back(name.empty() ? Value() : find(name));
  const std::string type = full_type(operation);
  if (const auto function = model_.functions.find(type); function != model_.functions.end()) {
    Scope inner(*this, function->second.body, inputs);
    inner.attributes_ = operation.attributes;
    inner.attributes_.insert(function->second.defaults.begin(), function->second.defaults.end());
    inner.prefix_ += operation.name + "/";
    return inner.run();
  }
  if (!operator_table().contains(type)) throw bad_input("the operator is not supported");
  writer_.set_name(prefix_ + operation.name);
  return operator_table().at(type)(Call(operation, inputs, model_.opset, writer_, *this));
}

Outputs Scope::run() {
  for (const Operation* operation : order_of(body_)) {
    try {
      const Outputs outputs = run_node(resolved(*operation));
      for (size_t i = 0; i < operation->outputs.size(); ++i) {
        if (operation->outputs[i].empty()) continue;
        if (i >= outputs.size()) throw bad_input(fmt::format("its output {} is not supported", i));
        define(operation->outputs[i], outputs[i]);
      }
    } catch (const Error& error) {
      throw error.within(fmt::format("node '{}' ({})", operation->name, operation->type));
    }
  }
  Outputs results;
  for (const Declaration& output : body_.outputs) results.push_back(find(output.name));
  return results;
}

Outputs Scope::run_branch(const Body& body, const std::vector<Value>& arguments) {
  Scope inner(*this, body, arguments);
  inner.outer_ = this;
  inner.attributes_ = attributes_;
  return inner.run();
}

}  // namespace hone::onnx_import
