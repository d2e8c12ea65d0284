#include <algorithm>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

// If all of the tensor's elements are equal, that element as a tensor of rank 0.
Replacement splat_of(Rewriter& g, NodeId id) {
  if (g[id].as<op::Broadcast>() != nullptr && element_count(g.shape(g[id].inputs[0])).is(1))
    return g.reshape(g[id].inputs[0], {});
  const Tensor* tensor = g.constant(id);
  if (tensor == nullptr || tensor->size() < 2) return {};
  const std::span<std::byte> bytes = tensor->bytes();
  const int64_t width = size_of(tensor->dtype());
  if (!std::equal(bytes.begin() + width, bytes.end(), bytes.begin())) return {};
  Tensor one(tensor->dtype(), {});
  std::copy_n(bytes.begin(), width, one.bytes().begin());
  return g.add_constant(one);
}

Replacement simplify(Rewriter& g, const Node& node) {
  const bool only_moves = node.as<op::Slice>() != nullptr || node.as<op::Reshape>() != nullptr ||
                          node.as<op::Transpose>() != nullptr;
  const Replacement element = only_moves ? splat_of(g, node.inputs[0]) : Replacement();
  return element ? g.add(op::Broadcast{node.type.shape}, {*element}) : Replacement();
}

}  // namespace

bool simplify_splats(Graph& graph) { return apply_rule(graph, simplify); }

}  // namespace hone
