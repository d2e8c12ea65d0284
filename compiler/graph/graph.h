// A model as a list of nodes, each of which is one tensor.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/graph/operators.h"
#include "compiler/graph/quantized.h"

namespace hone {

using NodeId = int32_t;

struct Node {
  Operator op;
  std::vector<NodeId> inputs;
  TensorType type;
  std::string name;  // From the model, for messages and reports.

  // The operator if it is a T, else null.
  template <typename T>
  const T* as() const {
    return std::get_if<T>(&op);
  }
};

struct Port {
  std::string name;
  NodeId node = 0;
  std::optional<Quantization> quantization;
};

struct Graph {
  std::vector<Node> nodes;  // Each after its inputs.
  std::vector<Port> inputs;
  std::vector<Port> outputs;  // May name an input, a constant, or one node twice.
  std::vector<Expr> dims;     // The dynamic dimensions, by position.

  NodeId add_input(const std::string& name, TensorType type);
  NodeId add_constant(Tensor value, std::string name = {});

  // Infers the type from the operator's definition.
  NodeId add(Operator op, std::vector<NodeId> operands, std::string name = {});

  const Node& operator[](NodeId id) const { return nodes[id]; }

  Definition definition_of(NodeId id) const;
};

// Stands for the model's caller among a node's users. It sorts after every node.
inline constexpr NodeId kOutside = INT32_MAX;

// For each node, those that read it, each once and in order.
std::vector<std::vector<NodeId>> users_of(const Graph& graph);

// Each dimension's upper limit.
std::vector<int64_t> largest_dims(const std::vector<Expr>& dims);

std::string to_string(const Graph& graph);

}  // namespace hone
