#include "compiler/schedules/traits.h"

#include <algorithm>

#include "compiler/schedules/families.h"
#include "compiler/schedules/gemm/winograd.h"

namespace hone {

Traits traits_of(const Task& task) {
  Traits traits;
  for (size_t link = 0; link < task.links.size(); ++link) {
    for (const auto& [name, value] : traits_of(link_of(task, link)))
      traits[prefix_of_link(link) + name] = value;
  }
  if (!task.links.empty()) return traits;

  const auto note = [&](const std::string& name, const Expr& extent) {
    traits[name] = static_cast<double>(std::max<int64_t>(task.typical(extent), 1));
  };
  const Stage& first = task.definition.stages[0];
  const Shape& shape = task.output.type.shape;
  const Expr outputs = element_count(shape);
  note("depth", element_count(first.reduce_shape));
  note("operands", task.inputs.size());
  note("element_bytes", size_of(task.output.type.dtype));
  if (dot_family().takes(task)) note("factor_bytes", size_of(task.inputs[1].type.dtype));
  if (contraction_family().takes(task) || dot_family().takes(task)) {
    const Product product = product_of(task, false);
    note("batches", product.batches);
    note("rows", product.rows);
    note("columns", product.columns);
    note("run", product.depth);
    note("layout_" + describe_layout(task), 2);
    if (suits_winograd(task)) note("winograd", 2);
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

// The peak that this is held against is of float32.
int64_t least_flop_of(const Task& task) {
  int64_t flop = 0;
  for (size_t link = 0; link < task.links.size(); ++link) flop += least_flop_of(link_of(task, link));
  if (!task.links.empty()) return flop;
  const op::Arithmetic arithmetic = arithmetic_of(task.anchor);
  return flop_of(task) / (arithmetic == op::Arithmetic::bfloat16                          ? 2
                          : arithmetic == op::Arithmetic::widened || suits_winograd(task) ? 4
                                                                                          : 1);
}

}  // namespace hone
