#include <algorithm>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

Replacement simplify_transpose(Rewriter& g, const Node& node) {
  std::vector<int64_t> permutation = node.as<op::Transpose>()->permutation;
  const Node& source = g[node.inputs[0]];
  if (const auto* earlier = source.as<op::Transpose>()) {
    for (int64_t& axis : permutation) axis = earlier->permutation[axis];
    return g.add(op::Transpose{permutation}, source.inputs);
  }
  std::erase_if(permutation, [&](int64_t axis) { return source.type.shape[axis].is(1); });
  return std::ranges::is_sorted(permutation) ? Replacement(g.reshape(node.inputs[0], node.type.shape))
                                             : Replacement();
}

// If the transpose reads a reshape that only merges axes, transposes the unmerged axes instead, which strides
// can express without a copy. The caller reshapes the result.
Replacement transpose_before_merging(Rewriter& g, const Node& transpose) {
  const Node& merged = g[transpose.inputs[0]];
  if (merged.as<op::Reshape>() == nullptr) return {};
  const Shape& apart = g.shape(merged.inputs[0]);
  std::vector<std::vector<int64_t>> groups;
  int64_t next = 0;
  for (const Expr& extent : merged.type.shape) {
    groups.emplace_back();
    for (Expr taken = 1; taken != extent || (next < std::ssize(apart) && apart[next].is(1));) {
      if (next == std::ssize(apart)) return {};
      taken = taken * apart[next];
      groups.back().push_back(next++);
    }
  }
  if (next != std::ssize(apart)) return {};
  op::Transpose wider;
  for (const int64_t axis : transpose.as<op::Transpose>()->permutation)
    wider.permutation.insert(wider.permutation.end(), groups[axis].begin(), groups[axis].end());
  return g.add(wider, merged.inputs);
}

Replacement simplify(Rewriter& g, const Node& node) {
  if (node.as<op::Transpose>() != nullptr) return simplify_transpose(g, node);
  if (node.inputs.size() != 1) return {};
  const Node& source = g[node.inputs[0]];
  if (node.as<op::Reshape>() != nullptr && source.as<op::Reshape>() != nullptr) {
    return g.reshape(source.inputs[0], node.type.shape);
  }
  if (node.as<op::Reshape>() != nullptr && source.as<op::Transpose>() != nullptr) {
    if (const Replacement wider = transpose_before_merging(g, source))
      return g.reshape(*wider, node.type.shape);
  }
  if (source.type.shape != node.type.shape) return {};

  const auto all = [](const auto& values, int64_t wanted) {
    return std::ranges::count(values, wanted) == std::ssize(values);
  };
  const auto* slice = node.as<op::Slice>();
  const auto* pad = node.as<op::Pad>();
  const bool idle = node.as<op::Reshape>() != nullptr || node.as<op::Broadcast>() != nullptr ||
                    node.as<op::Concat>() != nullptr || (slice != nullptr && all(slice->steps, 1)) ||
                    (pad != nullptr && all(pad->before, 0));
  return idle ? Replacement(node.inputs[0]) : Replacement();
}

}  // namespace

bool simplify_views(Graph& graph) { return apply_rule(graph, simplify); }

}  // namespace hone
