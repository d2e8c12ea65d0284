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

// The reference kernel is unrolled only to hide the latency of its sums.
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
  const int full = full_lanes(task, machine.target);
  const int64_t axes =
      std::ranges::count_if(task.output.type.shape, [](const Expr& it) { return !it.is(1); });
  Counts fusings{{1}, std::max<int64_t>(axes, 1)};
  while (fusings.values.back() < axes) fusings.values.push_back(fusings.values.back() + 1);
  for (const Stage& stage : task.definition.stages)
    fusings.likeliest =
        std::min(fusings.likeliest, fusable_axes(task, stage, layout_of_stage(task, stage), full));
  const bool reduces = task.definition.stages[0].reduction != Reduction::none;
  const auto walks = [&](int64_t fused, int64_t lanes) {
    std::vector<StageWalk> all;
    for (const Stage& stage : task.definition.stages)
      all.push_back(walk_of(task, machine.target, stage, fused, lanes));
    return all;
  };

  // On a DSP's scalar unit, pairs of floats pay only for copies: comparing a pair costs more than two
  // scalars.
  const bool is_scalar =
      !machine.target.has_float_vectors && task.kind == Kind::elementwise &&
      std::ranges::any_of(task.inputs, [](const Operand& input) { return is_float(input.type.dtype); });
  Space space;
  space.add(kVectorWidth,
            distinct(Counts{{1, std::max(full / 4, 1), std::max(full / 2, 1), full}, is_scalar ? 1 : full},
                     [&](int64_t lanes) { return walks(1, lanes); }));
  space.add(kFusedAxes, given(kVectorWidth), [&](int64_t lanes) {
    Counts own = distinct(fusings, [&](int64_t fused) { return walks(fused, lanes); });
    // Where fusing the axes forces scalar code, that choice is offered only with a vector width of 1.
    std::erase_if(own.values, [&](int64_t fused) {
      return lanes > 1 && fused > 1 && walks(fused, lanes) == walks(fused, 1);
    });
    return own;
  });
  space.add(kUnroll, given(kVectorWidth, kFusedAxes), [&](int64_t width, int64_t fused) {
    const std::vector<StageWalk> all = walks(fused, width);
    return distinct(Counts{{1, 2, 4, 8}, reduces || is_scalar ? 4 : 2}, [&](int64_t unroll) {
      std::vector<int64_t> effects;
      for (const Stage& stage : task.definition.stages) {
        const auto [length, lanes] = all[effects.size()];
        effects.push_back(stage.reduction == Reduction::none ? unroll_in_effect(unroll, length, lanes)
                                                             : std::min(unroll, vectors_in(length, lanes)));
      }
      return effects;
    });
  });
  return space;
}

Kernel lower_movement(const Task& task, const Machine& machine, const Schedule& schedule) {
  const StageSchedule stages{schedule[kFusedAxes], static_cast<int>(schedule[kVectorWidth]),
                             schedule[kUnroll]};
  return lower_stages(task, machine.target, stages, stages);
}

}  // namespace

Family movement_family() {
  return {[](const Task&) { return true; }, space, lower_movement};
}

Kernel lower_reference(const Task& task, const Target& target) {
  if (target.is_gpu()) return gpu::lower_reference(task, target);
  // Evaluating a scatter's definition directly would take quadratic time.
  if (scatter_family().takes(task)) return scatter_family().lower(task, {}, {});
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
