// A copy or an elementwise function whose first input lies along another axis than its result. A block
// transposes a 32x32 tile in shared memory, so that both its loads and its stores are coalesced.
#include <algorithm>

#include "compiler/expr/rewrite.h"
#include "compiler/schedules/gpu/families.h"
#include "compiler/schedules/gpu/phase.h"

namespace hone::gpu {
namespace {

using loop::kWarp;

constexpr int64_t kCellBytes = 4;      // A bank's width.
constexpr int64_t kPitch = kWarp + 1;  // A column then lies in all banks.
constexpr int64_t kShortestRun = 8;

// The innermost axes of one tensor that lie together in the other too, and the axes that are left.
struct Runs {
  AxisOrder source;
  AxisOrder result;
  AxisOrder others;
};

// The layout's innermost axes, as far as the first that is not dense or is one of `taken`.
AxisOrder dense_run(const Layout& layout, const Shape& shape, const AxisOrder& taken) {
  AxisOrder run;
  Expr stride = 1;
  for (AxisOrder order = memory_order(layout); !order.empty(); order.pop_back()) {
    const int64_t axis = order.back();
    if (layout.strides[axis] != stride || std::ranges::count(taken, axis) > 0) break;
    run.insert(run.begin(), axis);
    stride = stride * shape[axis];
  }
  return run;
}

Runs runs_of(const Task& task) {
  const Shape& shape = task.output.type.shape;
  Runs runs{dense_run(task.inputs[0].layout, shape, {memory_order(task.output.layout).back()})};
  runs.result = dense_run(task.output.layout, shape, runs.source);
  for (const int64_t axis : memory_order(task.output.layout)) {
    if (std::ranges::count(runs.source, axis) + std::ranges::count(runs.result, axis) == 0)
      runs.others.push_back(axis);
  }
  return runs;
}

Shape extents_of(const Task& task, const AxisOrder& axes) {
  Shape shape;
  for (const int64_t axis : axes) shape.push_back(task.output.type.shape[axis]);
  return shape;
}

bool takes(const Task& task) {
  const Stage& stage = task.definition.stages[0];
  if (task.definition.stages.size() > 1 || stage.reduction != Reduction::none || stage.axes.size() < 2 ||
      task.inputs.empty() || task.inputs[0].type.shape != stage.type.shape ||
      size_of(task.inputs[0].type.dtype) > kCellBytes ||
      reads_of(stage.body, 0) != std::vector{task.definition.at(0, stage.axes)})
    return false;
  bool may_fail = false;
  visit(stage.body, [&](const Expr& node) { may_fail = may_fail || node->op == Op::require; });
  const Runs runs = runs_of(task);
  const auto length = [&](const AxisOrder& run) { return element_count(extents_of(task, run))->range.max; };
  return !may_fail && std::min(length(runs.source), length(runs.result)) >= kShortestRun &&
         length(runs.others) > 0;
}

Space space(const Task& /*task*/, const Machine& /*machine*/) {
  Space space;
  space.add(kThreads, {{64, 128, 256, 512}, 256});
  return space;
}

Kernel lower_transposition(const Task& task, const Machine& machine, const Schedule& schedule) {
  const Stage& stage = task.definition.stages[0];
  const Runs runs = runs_of(task);
  const auto length = [&](const AxisOrder& run) { return element_count(extents_of(task, run)); };
  const Shape tiles{length(runs.others), ceil_div(length(runs.source), kWarp),
                    ceil_div(length(runs.result), kWarp)};
  Phase phase(task, machine.target, element_count(tiles), schedule[kThreads]);
  phase.grid.block_bytes = kWarp * kPitch * kCellBytes;
  const Indices tile = unflatten(phase.grid.block(), tiles);

  // The element at this place along the source's run and that along the result's.
  const auto piece_at = [&](const Expr& along_source, const Expr& along_result) {
    Piece piece{stage.axes};
    const auto spread = [&](const AxisOrder& run, const Expr& position) {
      const Indices own = unflatten(clamped(position, length(run)), extents_of(task, run));
      for (size_t k = 0; k < run.size(); ++k) piece.indices[run[k]] = own[k];
      piece.lanes.live = piece.lanes.live && position < length(run);
    };
    spread(runs.others, tile[0]);
    spread(runs.source, tile[1] * kWarp + along_source);
    spread(runs.result, tile[2] * kWarp + along_result);
    return piece;
  };
  const auto cell = [](const Expr& along_source, const Expr& along_result) {
    return offset(loop::local_parameter(), along_result * kPitch + along_source, kCellBytes);
  };

  const Expr lane = phase.grid.thread() % kWarp;
  std::vector<Expr> lines;
  for (int64_t line = 0; line < kWarp; line += phase.grid.threads / kWarp)
    lines.push_back(phase.grid.thread() / kWarp + line);
  for (const Expr& line : lines)
    phase.b.store(cell(lane, line),
                  phase.vectorizer.value(task.definition.at(0, piece_at(lane, line).indices)));
  phase.b.barrier();
  for (const Expr& line : lines) {
    Piece piece = piece_at(line, lane);
    phase.vectorizer.hold(0, load({task.inputs[0].type.dtype}, cell(line, lane), false));
    piece.value = phase.vectorizer.value(substitute(stage.body, stage.axes, piece.indices));
    phase.vectorizer.finish({piece});
  }
  return {{phase.finish()}};
}

}  // namespace

Family transposition_family() { return {takes, space, lower_transposition}; }

}  // namespace hone::gpu
