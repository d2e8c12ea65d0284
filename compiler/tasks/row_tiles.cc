// A tile's task is the stage's task with smaller extents: 1 along each batch axis, and `rows` along the row
// axis. An input's axis follows the result's if it is read at exactly the same index, and shrinks with it.
// Any other use of that index means that the stage cannot be cut there. For tiles of 4 rows:
//
//   C[b, m, n] = sum over k of A[b, m, k] * B[k, n]      A follows b and m; B follows neither
//   the tile's task is [1, 4, K] x [K, N]                A's and C's addresses move from tile to tile
//
// A sliding window is defined again for the tile instead. With a 3x3 window and stride 1, 4 rows of the
// result read 6 rows of the input, less those that are padding.
#include "compiler/tasks/row_tiles.h"

#include <algorithm>
#include <array>

#include "compiler/expr/rewrite.h"

namespace hone {
namespace {

void set_extent(Task& task, int64_t input, int64_t axis, const Expr& extent) {
  Operand& operand = input < std::ssize(task.inputs) ? task.inputs[input] : task.output;
  operand.type.shape[axis] = extent;
  if (extent.is(1)) operand.layout.strides[axis] = 0;
  if (input < std::ssize(task.inputs)) task.definition.inputs[input] = operand.type;
}

// For each input, the axis that is read at the result's index along `axis`: -1 if there is none, and -2 if
// the input is not read. Empty if two reads of an input disagree, or if the index is used in any other way.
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

// Shrinks the result's `axis` to `extent`, in the stages from `first_stage` on and in the inputs that they
// read. Returns false if the task cannot be cut along that axis.
bool cut(RowTile& tile, int64_t axis, const Expr& extent, size_t first_stage) {
  Task& task = tile.task;
  for (std::vector<Expr>& steps : tile.steps) steps.emplace_back(0);
  if (task.output.type.shape[axis] == extent) return true;
  std::optional<std::vector<int64_t>> followers = following_axes(task, axis, first_stage);
  if (!followers) return false;
  followers->push_back(axis);
  for (int64_t operand = 0; operand < std::ssize(*followers); ++operand) {
    const int64_t follower = (*followers)[operand];
    if (follower < 0) continue;
    const bool is_input = operand < std::ssize(task.inputs);
    tile.steps[operand].back() = (is_input ? task.inputs[operand] : task.output).layout.strides[follower];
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

// Whether a stage's reductions and window still compute the same values on a tile of its rows.
bool can_be_cut(const Task& stage) {
  if (stage.kind == Kind::scatter || stage.kind == Kind::pad || stage.kind == Kind::attention ||
      std::holds_alternative<op::BlockMatMul>(stage.anchor))
    return false;
  if (!is_of_images({&stage, 1})) return true;
  const Operand& data = stage.inputs[0];
  const Shape& shape = data.type.shape;
  const auto* pool = std::get_if<op::Pool>(&stage.anchor);
  if (shape.size() != 4 || !static_extents({shape.begin() + 1, shape.end()}) ||
      (pool == nullptr && (!stage.inputs[1].constant || !static_extents(stage.inputs[1].type.shape))))
    return false;
  if (!slides(stage)) return true;
  const op::Window& window = window_of(stage.anchor);
  if (std::max(window.pads_before[0], window.pads_after[0]) * window.dilations[0] >= reach_of(stage).extent)
    return false;
  // An average pool would mistake a tile's edge for the image's.
  if (pool != nullptr && (pool->kind != op::PoolKind::max || window.dilations[0] > 1)) return false;
  if (stage.kind != Kind::conv) return data.layout.strides[1].is(1);
  // All tiles must pack the weights alike, although only those at the image's edges have padding above and
  // below. With none at the sides, the others would read each line of the window as one run.
  if (op::is_padded(window) && window.pads_before[1] + window.pads_after[1] == 0 &&
      !stage.inputs[1].type.shape[3].is(1))
    return false;
  // In these layouts it makes no difference whether a tile copies its data to pad it.
  return !shape[3].is(1) &&
         (data.layout == dense_layout(shape) || data.layout == dense_layout(shape, channels_last_order(4)));
}

// Whether tiles would start at different offsets in a GEMM's constant operand. That is not allowed, because
// the operand is packed as a whole.
bool moves_in_weights(const RowTile& tile) {
  const Task& task = tile.task;
  if (task.kind != Kind::matmul && !std::holds_alternative<op::Conv>(task.anchor)) return false;
  return std::ranges::any_of(std::array{0, 1}, [&](int operand) {
    return task.inputs[operand].constant &&
           !std::ranges::all_of(tile.steps[operand], [](const Expr& step) { return step.is(0); });
  });
}

}  // namespace

bool slides(const Task& stage) {
  const auto* conv = std::get_if<op::Conv>(&stage.anchor);
  if (conv == nullptr) return stage.kind == Kind::pool;
  const op::Window plain{{1, 1}, {1, 1}, {0, 0}, {0, 0}};
  return stage.kind == Kind::depthwise || conv->window != plain || !stage.inputs[1].type.shape[2].is(1) ||
         !stage.inputs[1].type.shape[3].is(1);
}

int64_t row_axis_of(const Task& task) { return std::ssize(task.output.type.shape) - 2; }

bool is_of_images(std::span<const Task> stages) {
  return std::ranges::any_of(stages, [](const Task& stage) {
    return std::holds_alternative<op::Conv>(stage.anchor) || stage.kind == Kind::pool;
  });
}

int64_t batch_axes_of(std::span<const Task> stages) {
  return is_of_images(stages) ? 1 : row_axis_of(stages.back());
}

size_t window_stage_of(std::span<const Task> stages) {
  const auto found = std::find_if(stages.begin() + 1, stages.end(), slides);
  return found == stages.end() ? 0 : found - stages.begin();
}

bool can_run_in_row_tiles(std::span<const Task> stages) {
  const Shape& result = stages.back().output.type.shape;
  if (result.size() < 2 || !std::ranges::all_of(stages, can_be_cut)) return false;
  const int64_t batch_axes = batch_axes_of(stages);
  const int64_t row_axis = row_axis_of(stages.back());
  const bool of_images = is_of_images(stages);
  Shape passed;  // The shape of one row of the previous stage's result.
  for (size_t k = 0; k < stages.size(); ++k) {
    const Task& stage = stages[k];
    const Shape& shape = stage.output.type.shape;
    if (shape.size() != result.size() ||
        !std::equal(shape.begin(), shape.begin() + batch_axes, result.begin()) ||
        element_count(shape).is(0) || (of_images && !static_extents({shape.begin() + 1, shape.end()})))
      return false;
    // An intermediate result must have unit stride along its channels, or for a matrix along its columns.
    if (k + 1 < stages.size() && !stage.output.layout.strides[of_images ? 1 : row_axis + 1].is(1))
      return false;
    const std::optional<RowTile> tile = row_tile_of(stage, batch_axes, 1);
    if (!tile || moves_in_weights(*tile)) return false;
    if (k > 0) {
      const bool is_fed_a_tile = slides(stage)
                                     ? stage.fed_input == 0 && k == window_stage_of(stages)
                                     : tile->task.inputs[stage.fed_input].type.shape == passed &&
                                           stages[k - 1].output.type.shape[row_axis] == shape[row_axis];
      if (!is_fed_a_tile) return false;
      // The stages before a window write its data line by line, with the channels last.
      const Operand& data = stage.inputs[0];
      if (slides(stage) && data.layout != dense_layout(data.type.shape, channels_last_order(4))) return false;
    }
    passed = tile->task.output.type.shape;
  }
  return true;
}

RowReach reach_of(const Task& stage) {
  if (!slides(stage)) return {};
  const op::Window& window = window_of(stage.anchor);
  const auto* pool = std::get_if<op::Pool>(&stage.anchor);
  const int64_t taps = pool != nullptr ? pool->kernel[0] : stage.inputs[1].type.shape[2]->integer;
  return {window.strides[0], window.pads_before[0], (taps - 1) * window.dilations[0] + 1};
}

std::optional<RowTile> row_tile_of(const Task& stage, int64_t batch_axes, const Expr& rows, int64_t top,
                                   int64_t bottom) {
  RowTile tile{stage, std::vector<std::vector<Expr>>(stage.inputs.size() + 1)};
  for (int64_t axis = 0; axis < batch_axes; ++axis) {
    if (!cut(tile, axis, 1, 0)) return {};
  }
  if (!cut(tile, row_axis_of(stage), rows, slides(stage) ? 1 : 0)) return {};
  if (!slides(stage)) return tile;

  Task& task = tile.task;
  tile.steps[0].back() = stage.inputs[0].layout.strides[2];
  set_extent(task, 0, 2, reach_of(stage).count(rows) - top - bottom);
  op::Window& window = window_of(task.anchor);
  window.pads_before[0] = top;
  window.pads_after[0] = bottom;
  std::vector<TensorType> operands{task.inputs[0].type};
  if (stage.kind != Kind::pool) operands.push_back(task.inputs[1].type);
  task.definition.stages[0] = define(task.anchor, operands).stages[0];
  return tile;
}

}  // namespace hone
