// The framework for writing passes. `apply_rule` rebuilds a graph node by node, and a rule may return a
// replacement for each node.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "compiler/graph/graph.h"

namespace hone {

using Replacement = std::optional<NodeId>;

class Rewriter;

// The node's input ids refer to the rebuilt graph. A replacement must have the node's type.
using Rule = std::function<Replacement(Rewriter& graph, const Node& node)>;

// The part of the graph that has been rebuilt so far. Adding a node leaves references to the others valid.
class Rewriter {
 public:
  const Node& operator[](NodeId id) const { return nodes_[id]; }
  const Shape& shape(NodeId id) const { return nodes_[id].type.shape; }
  NodeId next_id() const { return static_cast<NodeId>(nodes_.size()); }

  // Whether the node has at most one reader, counting use as a graph output as a reader.
  bool used_once(NodeId id) const { return uses_[id] <= 1; }

  // The node if it is the elementwise function of that name, else null.
  const Node* function(NodeId id, std::string_view name) const;
  const Tensor* constant(NodeId id) const;
  // The node's value, if it is a constant of one element.
  std::optional<double> scalar(NodeId id) const;

  // New nodes take the name of the node that is being replaced, unless they are given one.
  NodeId add(Operator op, std::vector<NodeId> inputs, const std::string& name = {});
  NodeId add_function(std::string_view name, std::vector<NodeId> inputs);
  NodeId add_constant(Tensor value);
  NodeId reshape(NodeId id, const Shape& shape);

  // Frees a constant's elements early, if the node being replaced is its only reader. The rule must then
  // replace that node. Without this, a pass that rewrites every weight would hold them all twice.
  void release(NodeId constant);

  // Says whether the rule replaced any node.
  friend bool apply_rule(Graph& graph, const Rule& rule);

 private:
  NodeId append(Node node);

  std::deque<Node> nodes_;
  std::vector<int64_t> uses_;
  std::string name_;
};

bool apply_rule(Graph& graph, const Rule& rule);

bool is_function(const Node& node, std::string_view name);

}  // namespace hone
