// Inside this folder: a graph under construction, and what is known of its values at compile time.
//
// Models compute shapes with ordinary operators. The writer folds no nodes. It evaluates a value only when an
// importer asks for it, using the same definitions that would run.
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

// The state that found_extents.h, control_flow.h and random_values.h keep while a graph is written.
struct RunTimeFacts {
  // A tensor element that has been read into a found dimension. Reading it again reuses the dimension.
  struct Read {
    Expr element;  // As `partial_elements_of` gives it.
    int64_t most = 0;
    Expr extent;
    NodeId setter = 0;
  };

  std::optional<int64_t> max_extent;
  std::vector<Read> reads;
  std::map<std::string, int64_t> dimensions_named;  // How many found dimensions each node has named.
  std::vector<Expr> iterations;                     // The counters of the enclosing loops.
  std::vector<SizeOfDims> assumed;                  // The enclosing bodies' assumptions; see `as_assumed`.
  std::optional<NodeId> generator;
  int64_t random_nodes = 0;
};

// Thrown after SizeRules has inferred a constraint, to start the import again.
struct Restart : std::exception {};

class GraphWriter {
 public:
  GraphWriter(SizeRules& rules, std::optional<int64_t> max_extent) : rules_(rules), facts_{max_extent} {}

  Graph& graph() { return graph_; }
  SizeRules& rules() { return rules_; }
  RunTimeFacts& facts() { return facts_; }
  Refusal& refusal() { return refusal_; }

  // Runs `step`, and returns whether it succeeded. On bad input, throws Restart if a size constraint can be
  // inferred from the error, and otherwise records the problem in the refusal.
  bool attempt(const std::string& place, const std::function<void()>& step);

  // New nodes get this name.
  void set_name(std::string name) { name_ = std::move(name); }
  const std::string& name() const { return name_; }
  NodeId add(Operator op, std::vector<NodeId> inputs);
  NodeId add_constant(Tensor value) { return graph_.add_constant(std::move(value), name_); }

  // Counts toward the limit on nodes. Call it for steps that may add no node, so that a model which expands
  // endlessly is still refused.
  void count_work();

  bool is_constant(NodeId id) const { return source_of(id) == Source::constants; }

  // The node's value, unless that depends on the model's inputs or on a dynamic dimension.
  std::optional<Tensor> constant_of(NodeId id);

  // The elements of a small tensor, as constants or as expressions of the dynamic dimensions.
  std::optional<std::vector<Expr>> elements_of(NodeId id);

  // Like `elements_of`, for an integer tensor of fixed shape, but an element that depends on the model's
  // inputs becomes a variable. Nodes that compute the same thing get the same variables.
  std::vector<Expr> partial_elements_of(NodeId id, int depth = 0);

  // Converts an integer expression over dimensions to a canonical extent. One that index arithmetic cannot
  // express is bad input.
  Expr extent_of(const Expr& value);

 private:
  // What a value depends on, from the least to the most.
  enum class Source : uint8_t { constants, dimensions, inputs };

  Source source_of(NodeId id) const;
  NodeId append(Operator op, std::vector<NodeId> inputs);
  Expr canonical(const Expr& extent);
  void check_divisor(NodeId id);
  // The node and its transitive inputs, in topological order. The search stops at nodes that `known` accepts.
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
