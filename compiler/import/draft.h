// Inside this folder: nodes that are written on trial, or to become the body of a branch or a loop.
#pragma once

#include "compiler/import/value.h"

namespace hone {

struct CutOut {
  std::shared_ptr<const Graph> graph;
  std::vector<NodeId> captured;  // Its inputs after the parameters.
};

// The nodes that are written while it lives. When it ends, they have no effect on the graph around them.
class Draft {
 public:
  explicit Draft(GraphWriter& writer);
  Draft(const Draft&) = delete;
  ~Draft();

  // Leaves its nodes in the graph after all.
  void keep() { is_kept_ = true; }
  bool needs_bound() const { return writer_.refusal().unbounded.size() > unbounded_; }

  // Whether the extent means nothing outside it.
  bool owns(const Expr& extent) const;

  Value add_parameter(TensorType type, const Value& like);

  // Constants are copied into it, so that its passes see them.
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
