#include "compiler/schedules/family.h"

#include <algorithm>
#include <array>
#include <cstdlib>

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

Knob knob_of(std::string name, const std::vector<int64_t>& values) {
  Knob knob{std::move(name), {}};
  for (const int64_t value : values) {
    if (std::ranges::find(knob.values, KnobValue(value)) == knob.values.end())
      knob.values.emplace_back(value);
  }
  return knob;
}

int64_t nearest_value(const Space& space, const std::string& knob, int64_t wanted) {
  const auto distance = [&](const KnobValue& value) { return std::abs(std::get<int64_t>(value) - wanted); };
  return std::get<int64_t>(
      std::ranges::min(std::ranges::find(space, knob, &Knob::name)->values, {}, distance));
}

Schedule nearest_schedule(const Space& space, const Schedule& wanted) {
  Schedule first;
  for (const Knob& knob : space) first[knob.name] = knob.values[0];
  return adapt(space, wanted, first);
}

int64_t number_of(const Schedule& schedule, const std::string& knob) {
  return std::get<int64_t>(schedule.at(knob));
}

const std::string& word_of(const Schedule& schedule, const std::string& knob) {
  return std::get<std::string>(schedule.at(knob));
}

Knob block_knob(std::string name, std::vector<int64_t> sizes, const Expr& extent) {
  std::erase_if(sizes, [&](int64_t size) { return size >= extent->range.max; });
  sizes.push_back(0);
  return knob_of(std::move(name), sizes);
}

int64_t block_within(const Space& space, const std::string& knob, int64_t limit, const Expr& extent) {
  if (extent->range.max <= limit) return 0;
  const std::vector<KnobValue>& values = std::ranges::find(space, knob, &Knob::name)->values;
  int64_t block = std::get<int64_t>(values[0]);
  for (const KnobValue& value : values) {
    if (std::get<int64_t>(value) <= limit) block = std::max(block, std::get<int64_t>(value));
  }
  return block;
}

bool shares_packing(const Task& task, int64_t operand) {
  return task.inputs[operand].constant && (task.in_dynamic_chain || reads_dimensions(task.definition));
}

bool has_value(const Schedule& schedule, const std::string& knob, const KnobValue& value) {
  return schedule.contains(knob) && schedule.at(knob) == value;
}

Knob width_knob(int64_t lanes, int count) {
  std::vector<int64_t> widths;
  while (count > 0) widths.push_back(std::max<int64_t>(lanes >> --count, 1));
  return knob_of("vector_width", widths);
}

int full_lanes(const Task& task, const Target& target) {
  // Narrower elements are widened to four bytes by most arithmetic.
  int64_t widest = task.kind == "copy" || task.kind == "pad" || task.kind == "concat" ||
                           (task.kind == "pool" && task.definition.stages.size() == 1)
                       ? 1
                       : 4;
  // HVX and NEON load part of a register so slowly that several registers of wide values cost less.
  const bool is_plain = task.kind == "elementwise" || task.kind == "pool";
  if (is_plain && target.architecture != Architecture::x86_64 && target.vector_bytes >= 16)
    return static_cast<int>(target.vector_bytes / size_of(task.output.type.dtype));
  for (const Stage& stage : task.definition.stages) widest = std::max(widest, size_of(stage.type.dtype));
  return static_cast<int>(target.vector_bytes / widest);
}

}  // namespace hone
