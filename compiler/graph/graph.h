// A model as a list of nodes, each of which is one tensor.
//
// Extents are expressions of two kinds of dimension. The caller gives the dynamic ones with each run. A found
// one gets its value during the run, from a control operator that comes before every node that mentions it:
// the number of elements that a NonZero finds, a branch's condition, a loop's counter.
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
  std::vector<std::string> dim_names;  // Of an input, by axis. Empty where the extent is fixed.
  std::string format;                  // If the elements are bit patterns, of which type: "bfloat16".
  // State ports come last. The session feeds each such output to the next run, as the input of the same rank
  // among them. A generator is state that holds the seed and the number of runs, as two uint64.
  // A cache is state whose output is its input with the run's positions appended. A cross cache is written by
  // the first run, and only read by the others.
  enum class Role : uint8_t { plain, state, generator, cache, cross_cache } role = Role::plain;
};

// A dynamic dimension that the caller gives although it follows from others. No extent mentions it.
struct Relation {
  Expr dimension;
  Expr value;
};

// The positions of a decoder whose session keeps its caches.
//
// A run's new positions are among the total, which no box of ranges can say. So extents have the larger of
// the two for the total, and kernels stay safe at any dimensions in range.
struct Context {
  Expr fresh;      // The extent of a run's own positions.
  Expr dimension;  // Of the total. It is a found one unless an input has it, and the session sets or checks
                   // it.

  int64_t capacity() const { return dimension->range.max; }
  Expr total() const { return max(dimension, fresh); }
  Expr past() const { return total() - fresh; }
};

struct Graph {
  std::vector<Node> nodes;  // Each after its inputs.
  std::vector<Port> inputs;
  std::vector<Port> outputs;     // May name an input, a constant, or one node twice.
  std::vector<Expr> dims;        // The dynamic dimensions, by position.
  std::vector<Expr> found_dims;  // Their positions follow. The body of an If or a Loop lists neither kind.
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

// For each node, those that read it, each once and in order.
std::vector<std::vector<NodeId>> users_of(const Graph& graph);

// Removes what neither an output nor a control operator needs, except inputs. Says whether there was any.
bool remove_dead_nodes(Graph& graph);

// Equal for nodes that are, given equal inputs.
size_t hash_of(const Node& node);

// The branches of an If, or the body of a Loop. None for other operators.
std::vector<std::shared_ptr<const Graph>*> bodies_of(Operator& op);

// Each dimension's upper limit.
std::vector<int64_t> largest_dims(const std::vector<Expr>& dims);

std::string to_string(const Graph& graph);

}  // namespace hone
