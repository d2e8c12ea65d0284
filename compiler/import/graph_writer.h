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
#include "compiler/import/refusal.h"
#include "compiler/import/size_rules.h"

namespace hone {

// What found_extents.h, control_flow.h and random_values.h remember while a graph is written.
struct RunTimeFacts {
  struct Read {
    Expr element;  // As `partial_elements_of` gives it.
    int64_t most = 0;
    Expr extent;
    NodeId setter = 0;
  };

  std::optional<int64_t> max_extent;
  std::vector<Read> reads;
  std::map<std::string, int64_t> dimensions_named;  // By node.
  std::vector<Expr> iterations;                     // Of the loops whose bodies are being written.
  std::vector<SizeOfDims> assumed;                  // In the bodies that are being written; see `as_assumed`.
  std::optional<NodeId> generator;
  int64_t random_nodes = 0;
};

// Ends an import after SizeRules has learned something, so that it starts again.
struct Restart : std::exception {};

class GraphWriter {
 public:
  GraphWriter(SizeRules& rules, std::optional<int64_t> max_extent) : rules_(rules), facts_{max_extent} {}

  Graph& graph() { return graph_; }
  SizeRules& rules() { return rules_; }
  RunTimeFacts& facts() { return facts_; }
  Refusal& refusal() { return refusal_; }

  // Does the step. If that is bad input, it restarts the import or notes the problem, and gives false.
  bool attempt(const std::string& place, const std::function<void()>& step);

  // New nodes get this name.
  void set_name(std::string name) { name_ = std::move(name); }
  const std::string& name() const { return name_; }
  NodeId add(Operator op, std::vector<NodeId> inputs);
  NodeId add_constant(Tensor value) { return graph_.add_constant(std::move(value), name_); }

  // For each step that may add no node, so that a model which expands without end is refused too.
  void count_work();

  bool is_constant(NodeId id) const { return source_of(id) == Source::constants; }

  // Its value, unless that depends on the model's inputs or on a dynamic dimension.
  std::optional<Tensor> constant_of(NodeId id);

  // The elements of a small tensor, as constants or as expressions of the dynamic dimensions.
  std::optional<std::vector<Expr>> elements_of(NodeId id);

  // The same for integers of a fixed shape, with a variable for each number that depends on the model's
  // inputs. Nodes that compute the same have the same variables.
  std::vector<Expr> partial_elements_of(NodeId id, int depth = 0);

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
  NodeId first_equal_to(NodeId id);

  SizeRules& rules_;
  RunTimeFacts facts_;
  Refusal refusal_;
  Graph graph_;
  ExtentTable extents_;
  size_t inputs_seen_ = 0;
  std::string name_;
  size_t work_ = 0;
  std::unordered_map<NodeId, Source> sources_;
  std::unordered_map<NodeId, Tensor> constants_;
  std::unordered_map<NodeId, std::vector<Expr>> elements_;
  std::unordered_map<NodeId, std::vector<Expr>> partial_elements_;
  std::unordered_map<NodeId, NodeId> first_equals_;
  std::unordered_map<size_t, std::vector<std::pair<Node, NodeId>>> distinct_nodes_;  // By hash.
};

}  // namespace hone
