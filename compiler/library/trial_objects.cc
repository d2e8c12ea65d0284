#include "compiler/library/trial_objects.h"

#include <cmath>

#include "compiler/codegen/compile_unit.h"
#include "compiler/codegen/link.h"
#include "compiler/expr/rewrite.h"
#include "compiler/graph/attention.h"
#include "compiler/library/kernel_table.h"
#include "compiler/library/ptxas.h"
#include "compiler/tasks/sizes.h"
#include "runtime/trial_abi.h"

namespace hone {
namespace {

using codegen::Field;
using codegen::Symbol;

constexpr int64_t kAbi = HONE_TRIAL_ABI;

std::string link(codegen::Unit& unit, const std::string& symbol, std::vector<Field> fields,
                 const Target& target) {
  unit.add_table(symbol, std::move(fields));
  unit.exports[symbol] = symbol;
  return codegen::link_standalone(codegen::compile_unit(unit, host_of(target)), host_of(target));
}

// When a float sum is rounded to 8 bits, its last bits flip some roundings, and those flips cascade through
// later layers. So correct schedules differ by about the model's own quantisation noise.
constexpr double kRoundingNoise = 0.1;
constexpr double kTensorCoreNoise = 0.01;  // fp16 and tf32 operands keep 11 significant bits.

bool is_for_tensor_cores(op::Arithmetic arithmetic, const Target& target) {
  return target.is_gpu() && (narrow_type_of(arithmetic) || arithmetic == op::Arithmetic::tf32);
}

bool sums_floats(const Stage& stage) {
  return stage.reduction == Reduction::sum && is_float(stage.type.dtype);
}

double noise_of(const Program& program, const Target& target) {
  bool sums = false;
  double noise = 0;
  for (const Task& task : program.tasks) {
    const op::Arithmetic arithmetic = arithmetic_of(task.anchor);
    if (const auto* blocks = std::get_if<op::BlockMatMul>(&task.anchor);
        blocks != nullptr && blocks->rounds_data)
      noise = kRoundingNoise;
    if (arithmetic != op::Arithmetic::plain && arithmetic != op::Arithmetic::bfloat16_weights)
      noise =
          std::max(noise, is_for_tensor_cores(arithmetic, target) && arithmetic != op::Arithmetic::bfloat16
                              ? kTensorCoreNoise
                              : kRoundingNoise);
    sums = sums || std::ranges::any_of(task.definition.stages, sums_floats);
  }
  return sums ? noise : 0;
}

// Whether the last bits of the task's floats depend on the schedule, or on a target's approximation of a
// transcendental function.
bool is_approximate(const Task& task) {
  bool found = false;
  for (const Stage& stage : task.definition.stages) {
    found = found || sums_floats(stage);
    visit(stage.body,
          [&](const Expr& node) { found = found || (node->op >= Op::exp && node->op <= Op::pow); });
  }
  return found;
}

// How far rounding inside a correct kernel can move an output, as a fraction of the largest output.
double rounding_of(const Task& task, const Target& target) {
  constexpr double kOneStep = 0x1p-8;  // One step of an 8-bit quantised value or of a bfloat16.
  constexpr double kOfFloat16Sums = 0x1p-6;
  const op::Arithmetic arithmetic = arithmetic_of(task.anchor);
  // A tensor core may round toward zero, so each step along K can lose the accumulator's last bit, always in
  // the same direction.
  if (is_for_tensor_cores(arithmetic, target)) {
    // Attention also rounds its softmax weights, each by at most half a step, and the reference does not.
    if (task.kind == Kind::attention)
      return arithmetic == op::Arithmetic::bfloat16 ? 2 * kOneStep : kOneStep / 4;
    constexpr double kLeastStep = 8;
    const auto depth =
        static_cast<double>(task.typical(element_count(task.definition.stages[0].reduce_shape)));
    return depth / kLeastStep * std::numeric_limits<float>::epsilon();
  }
  if (arithmetic == op::Arithmetic::float16) return kOfFloat16Sums;
  double rounding = is_code(task.definition.result().body) && is_approximate(task) ? kOneStep : 0;
  for (const Task& stage : task.fused_stages) {
    const bool rounds_what_it_is_fed = stage.fed_input >= 0 && narrow_type_of(arithmetic_of(stage.anchor));
    const bool passes_on_codes = is_code(stage.definition.result().body) && is_approximate(task);
    rounding = std::max(
        {rounding, rounding_of(stage, target), rounds_what_it_is_fed || passes_on_codes ? kOneStep : 0});
  }
  return rounding;
}

// How far a correct output may be off. An output's HoneOperand holds these two in `min` and `max`.
struct Tolerance {
  double rounding = 0;
  double noise = 0;
};

class Workload {
 public:
  Workload(const Program& program, Size dims) : program_(program), dims_(std::move(dims)) {}

  const std::vector<int64_t>& dims() const { return dims_; }

  void add_operand(HoneRole role, DType dtype, const Expr& count, ValueRange range) {
    const HoneElement element = dtype == DType::bfloat16   ? HONE_BFLOAT
                                : is_float(dtype)          ? HONE_FLOAT
                                : is_signed_integer(dtype) ? HONE_SIGNED
                                                           : HONE_UNSIGNED;
    operands_.insert(operands_.end(), {int64_t{role}, int64_t{element}, size_of(dtype),
                                       evaluate_extent(count, dims_), range.min, range.max});
    ++operand_count_;
  }

  void add_output(DType dtype, const Expr& count, Tolerance tolerance) {
    add_operand(HONE_OUTPUT, dtype, count, {tolerance.rounding, tolerance.noise});
  }

  void add_reference(const Task& task, const Target& target, const TrialData& data) {
    // Attention's reference kernel stores the whole score matrix, which takes gigabytes at the largest sizes.
    // So it is compiled for the workload's size only.
    const bool is_square = std::holds_alternative<op::Attention>(task.anchor);
    reference_ = add_kernel(unit_, "reference",
                            lower_reference(is_square ? at_size(task, dims_) : task, target), target);
    for (int64_t spot = 0; spot < data.results.size(); ++spot) {
      spots_.insert(spots_.end(), {data.positions[spot], data.results.real_at(spot)});
    }
  }

  std::string finish(const Target& target) {
    int64_t weight_bytes = 0;
    for (const Buffer& buffer : program_.buffers)
      weight_bytes += buffer.storage == Storage::constant ? buffer.bytes : 0;
    return link(unit_, "hone_workload",
                {kAbi, unit_.add_table("operands", operands_), operand_count_,
                 unit_.add_table("dims", {dims_.begin(), dims_.end()}), reference_,
                 unit_.add_table("spots", spots_), std::ssize(spots_) / 2, weight_bytes},
                target);
  }

 private:
  const Program& program_;
  std::vector<int64_t> dims_;
  codegen::Unit unit_;
  std::vector<Field> operands_;
  int64_t operand_count_ = 0;
  Symbol reference_;
  std::vector<Field> spots_;
};

}  // namespace

std::string make_task_workload(const Program& program, const Task& task, const Target& target) {
  Workload workload(program, task.tuned_at.empty() ? program.sizes.back() : task.tuned_at);
  const TrialData data = make_trial_data(task, workload.dims());
  for (size_t i = 0; i < task.inputs.size(); ++i) {
    const Operand& input = task.inputs[i];
    // The KV cache is timed like weights: it has left the processor's caches since the earlier runs.
    const bool is_held = std::holds_alternative<op::Attention>(task.anchor) &&
                         std::cmp_less_equal(i, kValues) &&
                         task.typical(input.type.shape[2]) > task.typical(task.output.type.shape[2]);
    workload.add_operand(input.constant || is_held ? HONE_WEIGHT : HONE_ACTIVATION, input.type.dtype,
                         span_of(input.layout, input.type.shape), data.ranges[i]);
  }
  workload.add_output(task.output.type.dtype, span_of(task.output.layout, task.output.type.shape),
                      {.rounding = rounding_of(task, target)});
  workload.add_reference(task, target, data);
  return workload.finish(target);
}

Size size_of_model_workload(const Program& program) {
  Size size = program.sizes.back();
  // A fresh session's KV cache is empty, so the total length is just the run's own positions.
  if (program.context)
    size[program.context->dimension->integer] = evaluate_extent(program.context->fresh, size);
  return size;
}

std::string make_model_workload(const Program& program, const Target& target, double least_noise) {
  const Size size = size_of_model_workload(program);
  Workload workload(program, size);
  for (const ProgramPort& input : program.inputs) {
    workload.add_operand(HONE_ACTIVATION, input.type.dtype, element_count(input.type.shape), input.range);
  }
  // If an extent depends on data, a float's last bit can shift every element, so the outputs are not
  // compared. Each kernel has been checked on its own.
  const bool is_unsteady =
      std::ranges::any_of(program.blocks, std::bind_front(sets_extent_from_data, std::cref(program)));
  for (const ProgramPort& output : program.outputs) {
    const Shape bound = output.bound(program.found_dims);
    workload.add_output(output.type.dtype, element_count(bound),
                        {.noise = is_unsteady || bound != output.type.shape
                                      ? HUGE_VAL
                                      : std::max(noise_of(program, target), least_noise)});
  }
  return workload.finish(target);
}

std::string make_candidate(const Kernel& kernel, const Target& target, bool unless_it_spills) {
  codegen::Unit unit;
  const Symbol symbol = add_kernel(unit, "kernel", kernel, target);
  if (unless_it_spills && assemble(ptx_in(unit, symbol), target).value_or(Assembled()).spilled_bytes > 0)
    return {};
  std::vector<Field> packings;
  for (const auto& [operand, packing] : kernel.packings) {
    const TensorType& packed = packing.result().type;
    const Symbol packer =
        add_kernel(unit, "pack" + std::to_string(operand), lower_packing(packing, target), target);
    packings.insert(packings.end(),
                    {operand, element_count(packed.shape)->range.max * size_of(packed.dtype), packer});
  }
  return link(unit, "hone_candidate",
              {kAbi, symbol, unit.add_table("packings", packings), std::ssize(kernel.packings)}, target);
}

}  // namespace hone
