#include "compiler/schedules/dsp_knobs.h"

#include <algorithm>

#include "compiler/expr/rewrite.h"
#include "compiler/schedules/families.h"

namespace hone {
namespace {

constexpr int kPairBytes = 8;
constexpr int kPairs = 11;  // The other registers hold addresses and counts.
constexpr int64_t kMostFetchedBytes = int64_t{64} << 10;

bool has_lanes(DType dtype) { return !is_float(dtype) && size_of(dtype) <= 4; }

// An integer GEMM keeps HVX for its accumulators, whatever its epilogue.
bool needs_scalar_unit(const Task& task) {
  return !fits_hvx(task) &&
         (arithmetic_of(task.anchor) == op::Arithmetic::plain || !gemm_family().takes(task));
}

// The bytes of the first input to prefetch, if it is data of a fixed size.
int64_t bytes_to_fetch(const Task& task) {
  if (task.inputs.empty() || task.inputs[0].constant) return 0;
  const Operand& data = task.inputs[0];
  return span_of(data.layout, data.type.shape).as_integer().value_or(0) * size_of(data.type.dtype);
}

// Each thread starts by prefetching the beginning of its share of the data.
void fetch_data(int64_t span, loop::Function& phase) {
  const int64_t bytes = std::min(span, kMostFetchedBytes);
  const Expr data = variable("fetched", {DType::address});
  const Expr first = min(span / loop::parts_parameter() * loop::part_parameter(), span - bytes);
  phase.body.insert(phase.body.begin(), {{loop::Action::operand, data, {0}},
                                         {loop::Action::prefetch, {}, {offset(data, first, 1), 2, bytes}}});
}

}  // namespace

bool fits_hvx(const Task& task) {
  bool fits =
      std::ranges::all_of(task.inputs, [](const Operand& input) { return has_lanes(input.type.dtype); });
  for (const Stage& stage : task.definition.stages) {
    fits = fits && has_lanes(stage.type.dtype);
    visit(stage.body, [&](const Expr& node) {
      const bool divides =
          (node->op == Op::div || node->op == Op::floor_div) && node->args[1]->op != Op::constant;
      const bool is_index = node->type == Type{} && node->op != Op::cast;
      fits = fits && (is_index || (has_lanes(node->type.dtype) && !divides));
    });
  }
  return fits;
}

Machine unit_for(const Task& task, const Machine& machine) {
  Machine unit = machine;
  if (machine.target.has_float_vectors || !needs_scalar_unit(task)) return unit;
  unit.target.vector_bytes = kPairBytes;
  unit.target.vector_registers = kPairs;
  unit.target.cache_line_bytes = 32;
  return unit;
}

void add_dsp_knobs(const Task& task, const Machine& machine, int64_t most_parts, Space& space) {
  if (!machine.target.is_hexagon()) return;
  if (!needs_scalar_unit(task))
    space.add(kAccess, {{DspAccess::aligned, DspAccess::unaligned}, DspAccess::aligned});
  if (bytes_to_fetch(task) > 0) space.add(kPrefetchData, {{true, false}, true});
  // A convolution's staged data is read by scalar loads, which reach VTCM without the first-level cache. So
  // only a timing can say whether VTCM helps.
  if (task.kind == Kind::conv && !needs_scalar_unit(task)) space.add(kVtcm, {{false, true}, false});
  if (machine.threads > 1 && most_parts > 1)
    space.add(kParts,
              {at_most({machine.threads, (machine.threads + 1) / 2, 1}, most_parts), machine.threads});
}

void apply_dsp_knobs(const Task& task, const Schedule& schedule, Kernel& kernel) {
  kernel.max_parts = schedule.find(kParts).value_or(kernel.max_parts);
  kernel.wants_vtcm = schedule[kVtcm];
  if (schedule[kPrefetchData]) fetch_data(bytes_to_fetch(task), kernel.phases.at(0));
  for (loop::Function& phase : kernel.phases) {
    for (int64_t operand = 0; operand <= std::ssize(task.inputs); ++operand) {
      if (kernel.packings.contains(operand)) {
        phase.aligned_operands.insert(operand);
      } else if (schedule[kAccess] == DspAccess::aligned) {
        phase.likely_aligned_operands.insert(operand);
      }
    }
  }
}

}  // namespace hone
