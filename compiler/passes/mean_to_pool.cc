#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

Replacement convert(Rewriter& g, const Node& node) {
  const auto* reduce = node.as<op::Reduce>();
  if (reduce == nullptr || !reduce->mean || node.type.dtype != DType::float32) return {};
  const Shape& shape = g.shape(node.inputs[0]);
  if (shape.size() < 4 || reduce->axes.size() != shape.size() - 2 || reduce->axes[0] != 2) return {};
  const std::optional<std::vector<int64_t>> kernel = static_extents({shape.begin() + 2, shape.end()});
  if (!kernel || element_count(shape).is(0) || element_count(shape_of(*kernel))->integer > 1 << 24) return {};
  const std::vector<int64_t> ones(kernel->size(), 1);
  const std::vector<int64_t> zeros(kernel->size());
  return g.add(op::Pool{op::PoolKind::average, *kernel, {ones, ones, zeros, zeros}}, node.inputs);
}

}  // namespace

bool mean_to_pool(Graph& graph) { return apply_rule(graph, convert); }

}  // namespace hone
