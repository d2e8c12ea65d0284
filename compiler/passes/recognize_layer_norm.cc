// centred / sqrt(mean(centred^2) + epsilon), where centred = x - mean(x) over the last axes.
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

// If `id` is a mean over trailing axes, the first of those axes.
std::optional<int64_t> mean_axis(const Rewriter& g, NodeId id) {
  const auto* reduce = g[id].as<op::Reduce>();
  if (reduce == nullptr || !reduce->mean || reduce->axes.empty()) return {};
  const bool trailing = reduce->axes[0] + std::ssize(reduce->axes) == std::ssize(g.shape(id));
  return trailing ? std::optional(reduce->axes[0]) : std::nullopt;
}

Replacement recognize(Rewriter& g, const Node& node) {
  if (!is_function(node, "div") || node.type.dtype == DType::float16) return {};
  const Node* centred = g.function(node.inputs[0], "sub");
  const Node* root = g.function(node.inputs[1], "sqrt");
  const Node* sum = root != nullptr ? g.function(root->inputs[0], "add") : nullptr;
  if (centred == nullptr || sum == nullptr) return {};

  const NodeId x = centred->inputs[0];
  const std::optional<int64_t> axis = mean_axis(g, centred->inputs[1]);
  if (!axis || g[centred->inputs[1]].inputs[0] != x || g.shape(x) != node.type.shape) return {};
  for (size_t side = 0; side < 2; ++side) {
    const NodeId variance = sum->inputs[side];
    const std::optional<double> epsilon = g.scalar(sum->inputs[1 - side]);
    if (!epsilon || mean_axis(g, variance) != axis) continue;
    const Node* squares = g.function(g[variance].inputs[0], "square");
    if (squares != nullptr && squares->inputs[0] == node.inputs[0])
      return g.add(op::LayerNorm{*axis, *epsilon}, {x});
  }
  return {};
}

}  // namespace

bool recognize_layer_norm(Graph& graph) { return apply_rule(graph, recognize); }

}  // namespace hone
