// The movement family: pads, copies, gathers, elementwise functions, and whatever no other family takes.
// Each stage is a phase. The reference kernel is the same loops with no vectors.
#include <algorithm>

#include "compiler/graph/shapes.h"
#include "compiler/schedules/dsp_knobs.h"
#include "compiler/schedules/families.h"
#include "compiler/schedules/gpu/families.h"
#include "compiler/schedules/vector/stage_loops.h"

namespace hone {
namespace {

// The reference works on several results at once only so that their sums overlap in time.
constexpr StageSchedule kReference{.unroll = 8, .sums = Sums::wide};

Kernel lower_stages(const Task& task, const Target& target, const StageSchedule& first,
                    const StageSchedule& later) {
  Kernel kernel;
  std::vector<Memory> earlier;
  for (const Stage& stage : task.definition.stages) {
    loop::Builder b;
    Vectorizer vectorizer(b, task, target);
    auto tensor = std::ssize(task.inputs);
    for (const Memory& memory : earlier) vectorizer.place(tensor++, memory);

    Memory result = vectorizer.output();
    if (&stage != &task.definition.result()) {
      const int64_t at =
          reserve(kernel.shared_bytes, element_count(stage.type.shape) * size_of(stage.type.dtype));
      result = {offset(loop::shared_parameter(), at, 1), layout_of_stage(task, stage)};
      earlier.push_back(result);
    }
    emit_stage(b, vectorizer, stage, result, kernel.phases.empty() ? first : later);
    kernel.phases.push_back(b.finish());
  }
  return kernel;
}

Space space(const Task& task, const Machine& machine) {
  const Shape& shape = task.output.type.shape;
  std::vector<int64_t> fused{1};
  while (fused.back() < std::ranges::count_if(shape, [](const Expr& extent) { return !extent.is(1); })) {
    fused.push_back(fused.back() + 1);
  }
  const int64_t lanes = full_lanes(task, machine.target);
  return {
      knob_of("fused_axes", fused),
      knob_of("vector_width", {1, std::max<int64_t>(lanes / 4, 1), std::max<int64_t>(lanes / 2, 1), lanes}),
      knob_of("unroll", {1, 2, 4, 8})};
}

Schedule guess(const Task& task, const Machine& machine) {
  const int lanes = full_lanes(task, machine.target);
  int64_t fused = kMaxRank;
  for (const Stage& stage : task.definition.stages) {
    fused = std::min(fused, fusable_axes(task, stage, layout_of_stage(task, stage), lanes));
  }
  const bool reduces = task.definition.stages[0].reduction != Reduction::none;
  return {{"fused_axes", nearest_value(space(task, machine), "fused_axes", fused)},
          {"vector_width", lanes},
          {"unroll", reduces ? 4 : 2}};
}

Kernel lower_movement(const Task& task, const Machine& machine, const Schedule& schedule) {
  const StageSchedule stages{number_of(schedule, "fused_axes"),
                             static_cast<int>(number_of(schedule, "vector_width")),
                             number_of(schedule, "unroll")};
  return lower_stages(task, machine.target, stages, stages);
}

}  // namespace

Family movement_family() {
  return {[](const Task&) { return true; }, space, guess, lower_movement};
}

Kernel lower_reference(const Task& task, const Target& target) {
  if (target.is_gpu()) return gpu::lower_reference(task, target);
  // A scatter's definition takes time in the square of its size.
  if (scatter_family().takes(task))
    return scatter_family().lower(task, {}, {{"vector_width", 1}, {"unroll", 1}});
  return lower_stages(task, {}, kReference, kReference);
}

Kernel lower_packing(const Definition& packing, const Target& target) {
  Task task{.definition = packing};
  for (const TensorType& input : packing.inputs) task.inputs.push_back({input, dense_layout(input.shape)});
  task.output = {packing.result().type, dense_layout(packing.result().type.shape)};
  if (target.is_gpu()) return gpu::lower_reference(task, target);
  // The first stage gathers, which vectors do not speed up.
  return lower_stages(task, target, {}, {.lanes = full_lanes(task, unit_for(task, {target}).target)});
}

}  // namespace hone
