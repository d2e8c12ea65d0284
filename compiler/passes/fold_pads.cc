#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

bool pads_with(const op::Pad& pad, const Expr& value) {
  return pad.mode == op::PadMode::constant &&
         (pad.value.defined() ? pad.value : integer(0, value->type)) == value;
}

// The window with the pad added, if the pad only adds to spatial axes.
std::optional<op::Window> widened(op::Window window, const op::Pad& pad) {
  for (size_t axis = 0; axis < pad.before.size(); ++axis) {
    if (pad.before[axis] == 0 && pad.after[axis] == 0) continue;
    if (axis < 2 || pad.before[axis] < 0 || pad.after[axis] < 0) return {};
    window.pads_before[axis - 2] += pad.before[axis];
    window.pads_after[axis - 2] += pad.after[axis];
  }
  return window;
}

Replacement fold(Rewriter& g, const Node& node) {
  const auto* conv = node.as<op::Conv>();
  const auto* pool = node.as<op::Pool>();
  if (conv == nullptr && pool == nullptr) return {};
  const auto* pad = g[node.inputs[0]].as<op::Pad>();
  if (pad == nullptr) return {};
  const std::optional<op::Window> window = widened(conv != nullptr ? conv->window : pool->window, *pad);
  if (!window) return {};
  std::vector<NodeId> inputs = node.inputs;
  inputs[0] = g[inputs[0]].inputs[0];
  const Type type{g[inputs[0]].type.dtype};
  if (conv != nullptr) {
    const bool takes_any = conv->arithmetic == op::Arithmetic::widened && !op::is_padded(conv->window);
    const int64_t padding = takes_any ? pad->value.as_integer().value_or(0) : conv->padding;
    if (!pads_with(*pad, integer(padding, type))) return {};
    return g.add(op::Conv{*window, conv->groups, conv->arithmetic, padding}, inputs);
  }
  const bool maximum = pool->kind == op::PoolKind::max;
  if (!pads_with(*pad, identity_of(maximum ? Reduction::max : Reduction::sum, type))) return {};

  // With ceil_mode, a pool drops a window that starts in its own padding, so folding could change the shape.
  // An average counts either all of its padding or none, and the folded pad must be counted.
  const bool skips_padding = !pool->count_include_pad && op::is_padded(pool->window);
  if (pool->ceil_mode || (!maximum && skips_padding)) return {};
  return g.add(op::Pool{pool->kind, pool->kernel, *window, false, !maximum}, inputs);
}

}  // namespace

bool fold_pads(Graph& graph) { return apply_rule(graph, fold); }

}  // namespace hone
