#include "compiler/schedules/family.h"

#include <algorithm>
#include <array>

#include "compiler/schedules/dsp_knobs.h"
#include "compiler/schedules/families.h"
#include "compiler/schedules/gpu/families.h"
#include "support/error.h"

namespace hone {
namespace {

// A part must do at least this much to repay waking its thread.
constexpr int64_t kFlopForAPart = 200'000;
constexpr int64_t kOutputsForAPart = 8192;

Family family_on(const Task& task, const Target& target) {
  if (!target.is_gpu()) return family_of(task);
  const std::array families{gpu::product_family(), gpu::row_family(), gpu::scatter_family(),
                            gpu::transposition_family(), gpu::element_family()};
  return *std::ranges::find_if(families, [&](const Family& family) { return family.takes(task); });
}

}  // namespace

// The first that takes a task has it, so the special ones come before the general.
Family family_of(const Task& task) {
  const std::array families{handover_family(), chain_family(),   contraction_family(), dot_family(),
                            plane_family(),    window_family(),  row_family(),         scatter_family(),
                            pad_family(),      movement_family()};
  return *std::ranges::find_if(families, [&](const Family& family) { return family.takes(task); });
}

Space space_of(const Task& task, const Machine& machine) {
  Space space = family_on(task, machine.target).space(task, unit_for(task, machine));
  add_dsp_knobs(task, machine, space);
  return space;
}

Schedule default_schedule(const Task& task, const Machine& machine) {
  Schedule schedule = family_on(task, machine.target).guess(task, unit_for(task, machine));
  Space more;
  add_dsp_knobs(task, machine, more);
  for (const Knob& knob : more) schedule.try_emplace(knob.name, knob.values[0]);
  return schedule;
}

Kernel lower(const Task& task, const Machine& machine, const Schedule& schedule) {
  if (!contains(space_of(task, machine), schedule)) {
    throw bad_input("the schedule " + to_json(schedule) + " is outside the space of " + task.key);
  }
  Kernel kernel = family_on(task, machine.target).lower(task, unit_for(task, machine), schedule);
  const int64_t outputs = task.typical(element_count(task.output.type.shape));
  kernel.max_parts = 1 + flop_of(task) / kFlopForAPart + outputs / kOutputsForAPart;
  apply_dsp_knobs(task, schedule, kernel);
  return kernel;
}

bool fits(const Kernel& kernel, const Target& target) {
  return std::ranges::all_of(kernel.phases, [&](const loop::Function& phase) {
    const std::optional<loop::Grid>& grid = phase.grid;
    return !grid || (grid->block_bytes <= target.block_bytes &&
                     grid->least_registers * grid->threads * grid->resident_blocks <= loop::kRegisterFile);
  });
}

}  // namespace hone
