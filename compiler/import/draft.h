// Inside this folder: nodes that are written tentatively, or to become the body of a branch or a loop.
#pragma once

#include "compiler/import/value.h"

namespace hone {

struct CutOut {
  std::shared_ptr<const Graph> graph;
  std::vector<NodeId> captured;  // The outer nodes that feed the graph's inputs after its parameters.
};

// A scope over the nodes that are written during its lifetime. Unless `keep` is called, the destructor
// disables the control operators among them, which leaves them all as dead nodes in the enclosing graph.
class Draft {
 public:
  explicit Draft(GraphWriter& writer);
  Draft(const Draft&) = delete;
  ~Draft();

  // Keeps the draft's nodes as part of the enclosing graph.
  void keep() { is_kept_ = true; }
  // Whether the draft added a data-dependent extent that needs --max-extent, and the flag was not given.
  bool needs_bound() const { return writer_.refusal().unbounded.size() > unbounded_; }

  // Whether the extent uses a found dimension that was created in this draft, and so is meaningless outside
  // it.
  bool owns(const Expr& extent) const;

  Value add_parameter(TensorType type, const Value& like);

  // Copies the draft's nodes into a graph of their own. Outer constants are copied rather than captured, so
  // that passes over the body can see them.
  CutOut cut_out(const std::vector<Value>& results);

 private:
  GraphWriter& writer_;
  std::string name_;
  NodeId first_;
  int64_t first_dim_;
  size_t loops_;
  size_t assumptions_;
  size_t unbounded_;
  std::vector<NodeId> parameters_;
  bool is_kept_ = false;
  bool is_cut_out_ = false;
};

}  // namespace hone
