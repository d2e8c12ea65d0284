// Runs the nodes of one body (a graph, a branch or a function), and holds its values by name.
#pragma once

#include <unordered_map>

#include "compiler/import/onnx/call.h"

namespace hone::onnx_import {

// The key of a node's operator or function: "Conv", "com.example.Block".
std::string full_type(const Operation& operation);

// Gives it back, unless it is not supported.
int64_t check_opset(int64_t opset);

class Scope {
 public:
  // For the model's graph.
  Scope(GraphWriter& writer, const Model& model);

  void define(const std::string& name, const Value& value) { values_[name] = value; }
  // Gives the model's outputs, or nothing if the writer's refusal has anything in it. After a node that
  // fails, it goes on with those that do not need it.
  std::optional<Outputs> run_model();

  // Runs a body that sees this one's names.
  Outputs run_branch(const Body& body, const std::vector<Value>& arguments);

 private:
  Scope(Scope& caller, const Body& body, const std::vector<Value>& arguments);

  // Runs the body, and gives its outputs.
  Outputs run();
  Outputs results();
  void run_and_define(const Operation& operation);
  Value find(const std::string& name);
  Operation resolved(const Operation& operation) const;
  Outputs run_function(const Function& function, const Operation& call, const std::vector<Value>& inputs);
  Outputs run_node(const Operation& operation);

  GraphWriter& writer_;
  const Model& model_;
  const Body& body_;
  int64_t opset_;
  int depth_ = 0;
  Scope* outer_ = nullptr;                       // Whose names it sees.
  std::map<std::string, Attribute> attributes_;  // Of the function that it is in.
  std::string prefix_;                           // Of its nodes' names.
  std::unordered_map<std::string, Value> values_;
  std::set<std::string> lost_;  // One of these that has no value lacks it because of a failure.
};

}  // namespace hone::onnx_import
