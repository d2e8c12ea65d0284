// Inside this folder: a graph that is being written, and what is known of its values before it runs.
//
// Models compute shapes with ordinary operators. Nothing is folded here: a value is worked out only when an
// operator needs it, from the same definitions that would run.
//
// Extents that are equal at every size have one form throughout the graph, so `==` compares them.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/expr/extents.h"
#include "compiler/graph/graph.h"

namespace hone {

class GraphWriter {
 public:
  Graph& graph() { return graph_; }

  // New nodes get this name.
  void set_name(std::string name) { name_ = std::move(name); }
  NodeId add(Operator op, std::vector<NodeId> inputs);
  NodeId add_constant(Tensor value) { return graph_.add_constant(std::move(value), name_); }

  // For each step that may add no node, so that a model which expands without end is refused too.
  void count_work();

  // Its value, unless that depends on the model's inputs or on a dynamic dimension.
  std::optional<Tensor> constant_of(NodeId id);

  // The elements of a small tensor, as constants or as expressions of the dynamic dimensions.
  std::optional<std::vector<Expr>> elements_of(NodeId id);

  // An integer that depends on dimensions, in the form that the graph's extents have. One that index
  // arithmetic cannot express is bad input.
  Expr extent_of(const Expr& value);

 private:
  // What a value depends on, from the least to the most.
  enum class Source : uint8_t { constants, dimensions, inputs };

  Source source_of(NodeId id) const;
  NodeId append(Operator op, std::vector<NodeId> inputs);
  Expr canonical(const Expr& extent);
  void check_divisor(NodeId id);
  // The node and those that it needs, in order, leaving out what lies behind any that `known` accepts.
  std::vector<NodeId> needed_for(NodeId id, const std::function<bool(NodeId)>& known) const;
  std::optional<std::vector<Expr>> evaluate_symbolically(NodeId id);

  Graph graph_;
  ExtentTable extents_;
  size_t inputs_seen_ = 0;
  std::string name_;
  size_t work_ = 0;
  std::unordered_map<NodeId, Source> sources_;
  std::unordered_map<NodeId, Tensor> constants_;
  std::unordered_map<NodeId, std::vector<Expr>> elements_;
};

}  // namespace hone
