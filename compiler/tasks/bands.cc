#include "compiler/tasks/bands.h"

#include <algorithm>

#include "compiler/expr/rewrite.h"

namespace hone {
namespace {

void set_extent(Task& task, int64_t input, int64_t axis, const Expr& extent) {
  Operand& operand = input < std::ssize(task.inputs) ? task.inputs[input] : task.output;
  operand.type.shape[axis] = extent;
  if (extent.is(1)) operand.layout.strides[axis] = 0;
  if (input < std::ssize(task.inputs)) task.definition.inputs[input] = operand.type;
}

// For each input, its axis that follows the result's, or -1. Every read must follow in the same plain way.
std::optional<std::vector<int64_t>> following_axes(const Task& task, int64_t axis, size_t first_stage) {
  constexpr int64_t kUnread = -2;
  std::vector<int64_t> followers(task.inputs.size(), kUnread);
  bool plain = true;
  for (const Stage& stage : std::span(task.definition.stages).subspan(first_stage)) {
    if (stage.axes.size() != task.output.type.shape.size() ||
        stage.type.shape[axis] != task.output.type.shape[axis])
      return {};
    const Expr& index = stage.axes[axis];
    Indices terms = stage.reduce_axes;
    for (Expr& term : terms) term = term->range.max == 0 ? 0 : term;
    const Expr rest = rewrite(substitute(stage.body, stage.reduce_axes, terms), [&](const Expr& node) {
      if (node->op != Op::element) return node;
      Indices at(node->args.begin() + 2, node->args.end());
      const auto found = std::ranges::find(at, index);
      const int64_t follower = found == at.end() ? -1 : found - at.begin();
      if (follower >= 0) *found = 0;
      const bool is_input = node->integer < std::ssize(followers);
      if (is_input && followers[node->integer] == kUnread) followers[node->integer] = follower;
      plain = plain && follower == (is_input ? followers[node->integer] : axis);
      return element_if(node->args[0], node->integer, node->type.dtype, at, node->args[1]);
    });
    plain = plain && !depends_on(rest, index);
  }
  return plain ? std::optional(followers) : std::nullopt;
}

// Leaves `extent` of the result's axis, in the stages from `first_stage` on and in the inputs that they read.
bool cut(Band& band, int64_t axis, const Expr& extent, size_t first_stage) {
  Task& task = band.task;
  for (std::vector<Expr>& steps : band.steps) steps.emplace_back(0);
  if (task.output.type.shape[axis] == extent) return true;
  std::optional<std::vector<int64_t>> followers = following_axes(task, axis, first_stage);
  if (!followers) return false;
  followers->push_back(axis);
  for (int64_t operand = 0; operand < std::ssize(*followers); ++operand) {
    const int64_t follower = (*followers)[operand];
    if (follower < 0) continue;
    const bool is_input = operand < std::ssize(task.inputs);
    band.steps[operand].back() = (is_input ? task.inputs[operand] : task.output).layout.strides[follower];
    set_extent(task, operand, follower, extent);
  }
  for (Stage& stage : std::span(task.definition.stages).subspan(first_stage)) {
    Shape shape = stage.type.shape;
    shape[axis] = extent;
    const Stage whole = stage;
    const auto body = [&](const Indices& i) { return substitute(whole.body, whole.axes, i); };
    stage = whole.reduction == Reduction::none
                ? map_stage(shape, body)
                : reduce_stage(shape, whole.reduction, whole.reduce_shape,
                               [&](const Indices& i, const Indices&) { return body(i); });
  }
  return true;
}

bool is_of_images(const Task& chain) {
  return std::ranges::any_of(chain.links,
                             [](const Task& link) { return std::holds_alternative<op::Conv>(link.anchor); });
}

}  // namespace

bool slides(const Task& link) {
  const auto* conv = std::get_if<op::Conv>(&link.anchor);
  if (conv == nullptr) return link.kind == Kind::pool;
  const op::Window plain{{1, 1}, {1, 1}, {0, 0}, {0, 0}};
  return link.kind == Kind::depthwise || conv->window != plain || !link.inputs[1].type.shape[2].is(1) ||
         !link.inputs[1].type.shape[3].is(1);
}

int64_t row_axis_of(const Task& chain) { return std::ssize(chain.output.type.shape) - 2; }

int64_t batch_axes_of(const Task& chain) { return is_of_images(chain) ? 1 : row_axis_of(chain); }

bool can_run_in_bands(const Task& chain) {
  const Shape& result = chain.output.type.shape;
  const int64_t batch_axes = batch_axes_of(chain);
  return std::ranges::all_of(chain.links, [&](const Task& link) {
    const Shape& shape = link.output.type.shape;
    return shape.size() == result.size() &&
           std::equal(shape.begin(), shape.begin() + batch_axes, result.begin()) &&
           (is_of_images(chain) || shape[row_axis_of(chain)] == result[row_axis_of(chain)]) &&
           (link.kind != Kind::matmul || link.fed_input < 0 ||
            !std::get<op::MatMul>(link.anchor).transpose_a) &&
           (link.kind != Kind::elementwise || link.fed_input < 0 || link.inputs[0].type.shape == shape) &&
           band_of(link, batch_axes, 1);
  });
}

RowReach reach_of(const Task& link) {
  if (!slides(link)) return {};
  const op::Window& window = window_of(link.anchor);
  const auto* pool = std::get_if<op::Pool>(&link.anchor);
  const int64_t taps = pool != nullptr ? pool->kernel[0] : link.inputs[1].type.shape[2]->integer;
  return {window.strides[0], window.pads_before[0], (taps - 1) * window.dilations[0] + 1};
}

std::optional<Band> band_of(const Task& link, int64_t batch_axes, const Expr& rows, int64_t top,
                            int64_t bottom) {
  Band band{link, std::vector<std::vector<Expr>>(link.inputs.size() + 1)};
  for (int64_t axis = 0; axis < batch_axes; ++axis) {
    if (!cut(band, axis, 1, 0)) return {};
  }
  if (!cut(band, row_axis_of(link), rows, slides(link) ? 1 : 0)) return {};
  if (!slides(link)) return band;

  Task& task = band.task;
  band.steps[0].back() = link.inputs[0].layout.strides[2];
  set_extent(task, 0, 2, reach_of(link).count(rows) - top - bottom);
  op::Window& window = window_of(task.anchor);
  window.pads_before[0] = top;
  window.pads_after[0] = bottom;
  std::vector<TensorType> operands{task.inputs[0].type};
  if (link.kind != Kind::pool) operands.push_back(task.inputs[1].type);
  task.definition.stages[0] = define(task.anchor, operands).stages[0];
  return band;
}

}  // namespace hone
