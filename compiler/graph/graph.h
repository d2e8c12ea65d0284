// A model as a list of nodes, each of which is one tensor.
//
// Extents are expressions over two kinds of dimension. The caller passes the dynamic dimensions with each
// run. A "found" dimension gets its value during the run, from a control operator that precedes every node
// that uses it. Examples are a NonZero's count, a branch's condition and a loop's counter.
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
  std::vector<std::string> dim_names;  // An input's dimension name for each axis, or "" for a fixed extent.
  std::string format;  // If the elements are raw bit patterns, their type, such as "bfloat16".
  // Every role but `plain` is state, and state ports come last. The session feeds the k-th state output to
  // the next run as the k-th state input.
  //   generator    The random seed and the number of runs so far, as two uint64.
  //   cache        A KV cache: the output is the input with this run's positions appended.
  //   cross_cache  A cross-attention cache: the first run writes it, and later runs only read it.
  enum class Role : uint8_t { plain, state, generator, cache, cross_cache } role = Role::plain;
};

// A dynamic dimension that the caller passes although other dimensions determine its `value`. Extents use
// that value, and never the dimension itself.
struct Relation {
  Expr dimension;
  Expr value;
};

// The sequence positions of a decoder whose session keeps its KV caches.
//
// Independent ranges cannot express that new positions <= total positions. So extents use max(total, new) as
// the total, which keeps kernels safe for any dimensions in range.
struct Context {
  Expr fresh;  // The number of new positions in this run.
  // The total of past and new positions. It is a found dimension unless an input has it. The session sets or
  // checks it.
  Expr dimension;

  int64_t capacity() const { return dimension->range.max; }
  Expr total() const { return max(dimension, fresh); }
  Expr past() const { return total() - fresh; }
};

struct Graph {
  std::vector<Node> nodes;  // In topological order.
  std::vector<Port> inputs;
  std::vector<Port> outputs;  // May name an input, a constant, or one node twice.
  std::vector<Expr> dims;     // The dynamic dimensions, by position.
  // Numbered after `dims`. The body of an If or a Loop leaves both lists empty.
  std::vector<Expr> found_dims;
  std::vector<Relation> relations;
  std::optional<Context> context;

  NodeId add_input(const std::string& name, TensorType type);
  NodeId add_constant(Tensor value, std::string name = {});

  // Infers the type from the operator's definition.
  NodeId add(Operator op, std::vector<NodeId> operands, std::string name = {});

  const Node& operator[](NodeId id) const { return nodes[id]; }

  Definition definition_of(NodeId id) const;
};

// Stands for the model's caller among a node's users. It sorts after every node.
inline constexpr NodeId kOutside = INT32_MAX;

// For each node, the nodes that read it, in ascending order and without duplicates.
std::vector<std::vector<NodeId>> users_of(const Graph& graph);

// Removes the nodes that no output or control operator needs, except inputs. Returns whether any were
// removed.
bool remove_dead_nodes(Graph& graph);

// A hash for finding duplicates: nodes with equal operators, input ids and types have equal hashes.
size_t hash_of(const Node& node);

// The branches of an If, or the body of a Loop. None for other operators.
std::vector<std::shared_ptr<const Graph>*> bodies_of(Operator& op);

// Each dimension's upper limit.
std::vector<int64_t> largest_dims(const std::vector<Expr>& dims);

std::string to_string(const Graph& graph);

}  // namespace hone
