// A resize mixes pixels and a pointwise convolution mixes channels, so the two commute. Each output element
// sums the same terms in either order, so infinities and NaN reach the same elements.
#include <algorithm>

#include "compiler/expr/rewrite.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

bool is_pointwise(const Rewriter& g, const Node& node) {
  const auto* conv = node.as<op::Conv>();
  if (conv == nullptr || conv->arithmetic != op::Arithmetic::plain || !is_float(node.type.dtype))
    return false;
  const Shape& weights = g.shape(node.inputs[1]);
  return element_count({weights.begin() + 2, weights.end()}).is(1) && !op::is_padded(conv->window) &&
         std::ranges::all_of(conv->window.strides, [](int64_t stride) { return stride == 1; });
}

// Whether each channel of a resize reads only the same channel of its data, which is its first input.
bool keeps_channels(const Node& resize, const Shape& data) {
  bool keeps = data[1] == resize.type.shape[1];
  for (const Stage& stage : resize.as<op::Compute>()->stages) {
    visit(stage.body, [&](const Expr& read) {
      if (read->op == Op::element && (read->integer == 0 || read->integer >= std::ssize(resize.inputs)))
        keeps = keeps && read->args[3] == stage.axes[1];
    });
  }
  return keeps;
}

Replacement commute(Rewriter& g, const Node& node) {
  if (!is_pointwise(g, node) || !g.used_once(node.inputs[0])) return {};
  const Node& resize = g[node.inputs[0]];
  if (resize.as<op::Compute>() == nullptr || resize.as<op::Compute>()->name != "resize") return {};
  const Shape& data = g.shape(resize.inputs[0]);
  const Expr& outputs = node.type.shape[1];
  const bool pays = element_count(data)->range.max < element_count(resize.type.shape)->range.max &&
                    outputs->range.max <= data[1]->range.min && data[1]->range.min > 1;
  if (!pays || !keeps_channels(resize, data)) return {};

  op::Compute narrower = *resize.as<op::Compute>();
  for (Stage& stage : narrower.stages) {
    Shape shape = stage.type.shape;
    shape[1] = outputs;
    stage = reduce_stage(shape, stage.reduction, stage.reduce_shape, [&](const Indices& i, const Indices&) {
      return substitute(stage.body, stage.axes, i);
    });
  }
  std::vector<NodeId> inputs = resize.inputs;
  inputs[0] = g.add(node.op, {inputs[0], node.inputs[1]});
  return g.add(narrower, inputs, resize.name);
}

}  // namespace

bool convolve_before_upsampling(Graph& graph) { return apply_rule(graph, commute); }

}  // namespace hone
