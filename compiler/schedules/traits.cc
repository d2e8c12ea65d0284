#include "compiler/schedules/traits.h"

#include <algorithm>

#include "compiler/schedules/families.h"
#include "compiler/schedules/gemm/matrix_tiles.h"
#include "compiler/schedules/gemm/scaled/paired.h"
#include "compiler/schedules/gemm/scaled/strassen.h"
#include "compiler/schedules/gemm/winograd/squares.h"

namespace hone {

Traits traits_of(const Task& task, const Target& target) {
  Traits traits;
  for (size_t stage = 0; stage < task.fused_stages.size(); ++stage) {
    for (const auto& [name, value] : traits_of(fused_stage_of(task, stage), target))
      traits[prefix_of_stage(stage) + name] = value;
  }
  if (!task.fused_stages.empty()) return traits;

  const auto note = [&](const std::string& name, const Expr& extent) {
    traits[name] = static_cast<double>(std::max<int64_t>(task.typical(extent), 1));
  };
  const Stage& first = sum_of(task);
  const Shape& shape = task.output.type.shape;
  const Expr outputs = element_count(shape);
  note("depth", element_count(first.reduce_shape));
  note("operands", task.inputs.size());
  note("element_bytes", size_of(task.output.type.dtype));
  if (gemm_family().takes(task)) {
    const GemmView gemm =
        task.kind == Kind::conv ? view_of_conv(task, task.inputs[0].layout) : view_of_matmul(task, false);
    if (arithmetic_of(task.anchor) != op::Arithmetic::plain)
      note("factor_bytes", size_of(task.inputs[1].type.dtype));
    note("batches", gemm.batches);
    note("rows", gemm.rows);
    note("columns", gemm.columns);
    note("run", gemm.depth);
    note("layout_" + describe_layout(task), 2);
    if (!winograd_sides(task, target).empty()) note("winograd", 2);
  } else {
    const Expr columns = shape.empty() ? 1 : shape[memory_order(task.output.layout).back()];
    note("columns", columns);
    note("rows", task.typical(outputs) / std::max<int64_t>(task.typical(columns), 1));
  }
  if (const auto* conv = std::get_if<op::Conv>(&task.anchor)) {
    note("stride", conv->window.strides.back());
    note("width", shape.back());
  }
  return traits;
}

// This count is compared with the device's peak rate of float32 multiply-adds.
int64_t least_flop_of(const Task& task, const Target& target) {
  const op::Arithmetic arithmetic = arithmetic_of(task.anchor);
  int64_t flop = task.fused_stages.empty() ? flop_of(task) : 0;
  for (size_t stage = 0; stage < task.fused_stages.size(); ++stage)
    flop += least_flop_of(fused_stage_of(task, stage), target);
  if (!task.fused_stages.empty()) return flop;
  if (const auto* blocks = std::get_if<op::BlockMatMul>(&task.anchor))
    return blocks->rounds_data ? flop / (target.has_byte_matrices ? 8 : 4) : flop;
  const bool has_bytes = arithmetic == op::Arithmetic::widened || arithmetic == op::Arithmetic::byte_blocks;
  // AMX does 16 times the vector instructions' products.
  if (has_bytes || (narrow_type_of(arithmetic) && !target.is_gpu())) {
    return flop / (has_bytes && task.inputs[0].type.dtype != DType::int16 ? 4 : 2) /
           (gemm_family().takes(task) && suits_tiles(task, target) ? 16 : 1);
  }
  if (!gemm_family().takes(task) || target.is_gpu()) return flop;
  int64_t least = suits_pairs(task, target)      ? flop * 2 / 3
                  : suits_strassen(task, target) ? flop * 7 / 8
                                                 : flop;
  const Shape& weights = task.inputs[1].type.shape;
  for (const int64_t side : winograd_sides(task, target)) {
    const Squares squares(task, side);
    least = std::min(least, 2 * squares.points() * task.typical(squares.count() * weights[0] * weights[1]));
  }
  return least;
}

}  // namespace hone
