// Imports ("runs") the nodes of one body (the graph, a subgraph or a function), and holds its values by name.
#pragma once

#include <unordered_map>

#include "compiler/import/onnx/call.h"

namespace hone::onnx_import {

// The key of a node's operator or function: "Conv", "com.example.Block".
std::string full_type(const Operation& operation);

// Returns `opset`, or throws bad_input if it is not supported.
int64_t check_opset(int64_t opset);

class Scope {
 public:
  // For the model's graph.
  Scope(GraphWriter& writer, const Model& model);

  void define(const std::string& name, const Value& value) { values_[name] = value; }
  // Returns the model's outputs, or nothing if the writer's Refusal lists any problem. After a node fails,
  // the nodes that do not depend on it are still imported, so that one error can list every problem.
  std::optional<Outputs> run_model();

  // Imports a subgraph, which can read this scope's names.
  Outputs run_branch(const Body& body, const std::vector<Value>& arguments);

 private:
  Scope(Scope& caller, const Body& body, const std::vector<Value>& arguments);

  // Imports the body, and returns its outputs.
  Outputs run();
  Outputs results();
  void run_and_define(const Operation& operation);
  // The value as this scope sees it, under its assumptions about sizes.
  Value find(const std::string& name);
  // The value as the nearest scope that has it holds it.
  Value find_stored(const std::string& name);
  Operation resolved(const Operation& operation) const;
  Outputs run_function(const Function& function, const Operation& call, const std::vector<Value>& inputs);
  Outputs run_node(const Operation& operation);

  GraphWriter& writer_;
  const Model& model_;
  const Body& body_;
  int64_t opset_;
  int depth_ = 0;
  Scope* outer_ = nullptr;                       // The enclosing scope of a subgraph.
  std::map<std::string, Attribute> attributes_;  // The enclosing function's attributes.
  std::string prefix_;                           // Prepended to node names.
  std::unordered_map<std::string, Value> values_;
  std::set<std::string> lost_;  // Names that can lack a value only because of an earlier failure.
};

}  // namespace hone::onnx_import
