// Pads, copies, gathers, elementwise functions, depthwise convolutions, pools, and whatever no other family
// takes.
#include <algorithm>

#include "compiler/expr/rewrite.h"
#include "compiler/schedules/gpu/elements.h"
#include "compiler/schedules/gpu/families.h"

namespace hone::gpu {
namespace {

// Whether each stage after the first needs the ones before it only at its own indices.
bool has_only_an_epilogue(const Definition& definition) {
  const Shape& shape = definition.stages[0].type.shape;
  return std::all_of(definition.stages.begin() + 1, definition.stages.end(), [&](const Stage& stage) {
    bool is_local = stage.reduction == Reduction::none && stage.type.shape == shape;
    visit(stage.body, [&](const Expr& node) {
      if (node->op == Op::element && node->integer >= std::ssize(definition.inputs))
        is_local = is_local && node->args[0].is(1) && indices_of(node) == stage.axes;
    });
    return is_local;
  });
}

void add_phases(const Task& task, const Target& target, const Walk& walk, Placed placed, Kernel& kernel) {
  const Definition& definition = task.definition;
  if (has_only_an_epilogue(definition))
    return kernel.phases.push_back(finish_stage(task, target, definition.stages[0], placed, walk));
  auto tensor = std::ssize(task.inputs);
  for (const Stage& stage : definition.stages) {
    const Memory result = &stage == &definition.result()
                              ? Memory{{}, task.output.layout}
                              : add_scratch(kernel, stage.type, layout_of_stage(task, stage));
    kernel.phases.push_back(store_stage(task, target, stage, placed, result, walk));
    placed[tensor++] = result;
  }
}

// A tap's weights for neighbouring channels come to lie side by side.
Placed pack_depthwise_weights(const Task& task, Kernel& kernel) {
  if (task.kind != Kind::depthwise || !task.inputs[1].constant || !static_extents(task.inputs[1].type.shape))
    return {};
  const Shape& shape = task.inputs[1].type.shape;
  const Shape taps(shape.begin() + 1, shape.end());
  kernel.packings[1] = packing_of(task, 1, {element_count(taps), shape[0]}, [&](const Indices& i) {
    Indices indices = unflatten(i[0], taps);
    indices.insert(indices.begin(), i[1]);
    return task.definition.at(1, indices);
  });
  AxisOrder order = row_major_order(shape.size());
  std::ranges::rotate(order, order.begin() + 1);
  return {{1, {{}, dense_layout(shape, order)}}};
}

bool reduces(const Task& task) { return task.definition.stages[0].reduction != Reduction::none; }

// The extent of the output's axis that is so many places from the innermost in memory.
Expr inner_extent(const Task& task, int64_t place) {
  const AxisOrder order = memory_order(task.output.layout);
  return place < std::ssize(order) ? task.output.type.shape[order.end()[-1 - place]] : 1;
}

// Whether one instruction can read so many lanes of the first input.
bool reads_whole_vectors(const Task& task, int width) {
  const Stage& stage = task.definition.stages[0];
  if (stage.type.shape != task.output.type.shape || task.inputs.empty()) return false;
  const Expr count = element_count(stage.type.shape);
  const Lanes lanes =
      whole_vector(variable("vector", {}, {0, std::max<int64_t>(count->range.max, 1)}), width, count);
  const AxisOrder order = memory_order(task.output.layout);
  Shape shape;
  Indices axes;
  for (const int64_t axis : order) {
    shape.push_back(stage.type.shape[axis]);
    axes.push_back(stage.axes[axis]);
  }
  return std::ranges::all_of(
      reads_of(substitute(stage.body, axes, unflatten(lanes.index(), shape)), 0), [&](const Expr& read) {
        const Expr first = position_of(task.inputs[0].layout, indices_of(read)) - lanes.lane;
        return !depends_on(first + lanes.lane, lanes.lane) ||
               (!depends_on(first, lanes.lane) && (first % width)->range.max == 0);
      });
}

Space space(const Task& task, const Machine& machine) {
  constexpr int64_t kThreadsToFillAMultiprocessor = 1024;
  constexpr int64_t kMostTapsInRegisters = 9;
  const Expr count = element_count(task.output.type.shape);
  const std::vector<int64_t> widths = vector_widths(task, reduces(task) ? inner_extent(task, 0) : count);
  std::vector<int64_t> unrolls{1, 2, 4, 8};
  if (reduces(task)) {
    unrolls = {1, 2, 3, 4, 5, 6, 7, 8};
    std::erase_if(unrolls, [&](int64_t unroll) { return !(inner_extent(task, 1) % unroll).is(0); });
  }
  const int64_t word = std::max<int64_t>(4 / size_of(task.output.type.dtype), 1);
  auto width = static_cast<int>(nearest(widths, reduces(task) ? 4 : kVectorBytes));
  while (width > word && !reads_whole_vectors(task, width)) width /= 2;
  const bool is_wide =
      element_count(task.definition.stages[0].reduce_shape)->range.max > kMostTapsInRegisters;
  Space space;
  space.add(kVectorWidth, {widths, width});
  space.add(kUnroll, given(kVectorWidth), [&](int64_t lanes) {
    const int64_t turns = task.typical(count) / lanes / (machine.threads * kThreadsToFillAMultiprocessor);
    return Counts{unrolls, std::clamp<int64_t>(turns, 1, is_wide ? 1 : 4)};
  });
  space.add(kThreads, {{64, 128, 256}, 128});
  return space;
}

Kernel lower_elements(const Task& task, const Machine& machine, const Schedule& schedule) {
  Kernel kernel;
  add_phases(task, machine.target, {schedule[kThreads], schedule[kVectorWidth], schedule[kUnroll]},
             pack_depthwise_weights(task, kernel), kernel);
  return kernel;
}

}  // namespace

Family element_family() {
  return {[](const Task&) { return true; }, space, lower_elements};
}

Kernel lower_reference(const Task& task, const Target& target) {
  // A scatter's definition takes time in the square of its size.
  if (scatter_family().takes(task)) return scatter_family().lower(task, {target}, {});
  Kernel kernel;
  add_phases(task, target, {.sums = Sums::wide}, {}, kernel);
  return kernel;
}

}  // namespace hone::gpu
