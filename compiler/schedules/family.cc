#include "compiler/schedules/family.h"

#include <algorithm>
#include <array>

#include "compiler/schedules/dsp_knobs.h"
#include "compiler/schedules/families.h"
#include "compiler/schedules/gpu/families.h"
#include "support/error.h"

namespace hone {
namespace {

// The most threads (parts) worth using. Each must do enough work to repay waking it.
int64_t most_parts(const Task& task) {
  constexpr int64_t kFlopForAPart = 200'000;
  constexpr int64_t kOutputsForAPart = 8192;
  const int64_t outputs = task.typical(element_count(task.output.type.shape));
  return 1 + flop_of(task) / kFlopForAPart + outputs / kOutputsForAPart;
}

Family family_on(const Task& task, const Target& target) {
  // Attention's kernels need vectors of floats.
  if (!target.has_float_vectors && std::holds_alternative<op::Attention>(task.anchor))
    return movement_family();
  if (!target.is_gpu()) return family_of(task);
  const std::array families{gpu::product_family(), gpu::attention_family(),     gpu::row_family(),
                            gpu::scatter_family(), gpu::transposition_family(), gpu::element_family()};
  return *std::ranges::find_if(families, [&](const Family& family) { return family.takes(task); });
}

}  // namespace

// The first family that takes a task gets it, so the special families come before the general.
Family family_of(const Task& task) {
  const std::array families{fused_family(), block_gemm_family(), attention_family(), gemm_family(),
                            plane_family(), window_family(),     row_family(),       scatter_family(),
                            pad_family(),   movement_family()};
  return *std::ranges::find_if(families, [&](const Family& family) { return family.takes(task); });
}

bool shares_packing(const Task& task, int64_t operand) {
  return task.inputs[operand].constant && (task.in_dynamic_kernel || reads_dimensions(task.definition));
}

int full_lanes(const Task& task, const Target& target) {
  // HVX and NEON load part of a register so slowly that several registers of wide values cost less.
  const bool is_plain = task.kind == Kind::elementwise || task.kind == Kind::pool;
  if (is_plain && !target.has_partial_loads && target.vector_bytes >= 16)
    return static_cast<int>(target.vector_bytes / size_of(task.output.type.dtype));
  const bool keeps_width = task.kind == Kind::copy || task.kind == Kind::pad || task.kind == Kind::concat ||
                           (task.kind == Kind::pool && task.definition.stages.size() == 1);
  // Narrower elements are widened to four bytes by most arithmetic.
  int64_t widest = keeps_width ? 1 : 4;
  for (const Stage& stage : task.definition.stages) widest = std::max(widest, size_of(stage.type.dtype));
  return static_cast<int>(target.vector_bytes / widest);
}

Space space_of(const Task& task, const Machine& machine) {
  Space space = family_on(task, machine.target).space(task, unit_for(task, machine));
  add_dsp_knobs(task, machine, most_parts(task), space);
  return space;
}

Schedule default_schedule(const Task& task, const Machine& machine) {
  return space_of(task, machine).defaults();
}

Kernel lower(const Task& task, const Machine& machine, const Schedule& schedule) {
  if (!space_of(task, machine).contains(schedule)) {
    throw bad_input("the schedule " + to_json(schedule) + " is outside the space of " + task.key);
  }
  Kernel kernel = family_on(task, machine.target).lower(task, unit_for(task, machine), schedule);
  kernel.max_parts = most_parts(task);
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
