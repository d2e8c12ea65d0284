// A packing that only moves elements can be inverted. One that puts a table [N, K] into panels reads
//
//   packed[panel, k, column] = table[(panel * 64 + column) * K + k]
//
// Sorted by stride, its axes are the digits of the table's position: k, column, panel. So position p of the
// table is packed[p / K / 64, p % K, p / K % 64].
#include "compiler/library/tied_weights.h"

#include <algorithm>
#include <map>

#include "compiler/expr/rewrite.h"

namespace hone {
namespace {

// Gathering a row from the packed layout is slower, so a smaller table than this is stored twice.
constexpr int64_t kLeastTableBytes = int64_t{1} << 20;

// The packed tensor's axes by rising stride in the source, if they are the mixed-radix digits of the source
// position. Otherwise empty.
AxisOrder digits_of(const Definition& packing) {
  const Stage& stage = packing.result();
  if (packing.stages.size() != 1 || stage.reduction != Reduction::none || stage.body->op != Op::element)
    return {};
  Expr position = stage.body->args[2];
  std::map<int64_t, int64_t> by_stride;
  for (int64_t axis = 0; axis < std::ssize(stage.axes); ++axis) {
    if (stage.type.shape[axis].is(1)) {
      position = substitute(position, {stage.axes[axis]}, {0});
      continue;
    }
    const std::optional<int64_t> stride = stride_along(position, stage.axes[axis]).value_or(0).as_integer();
    if (!stride || !by_stride.emplace(*stride, axis).second) return {};
  }
  AxisOrder digits;
  Expr counted = 0;
  Expr weight = 1;
  for (const auto& [stride, axis] : by_stride) {
    digits.push_back(axis);
    counted = counted + stage.axes[axis] * weight;
    weight = weight * stage.type.shape[axis];
  }
  return counted == position ? digits : AxisOrder();
}

Task reading_packed(Task gather, const Definition& packing) {
  const TensorType& packed = packing.result().type;
  const AxisOrder digits = digits_of(packing);
  const auto reroute = [&](const Expr& node) {
    if (node->op != Op::element || node->integer != 0) return node;
    Expr rest = position_of(gather.inputs[0].layout, {node->args.begin() + 2, node->args.end()});
    Indices indices(packed.shape.size(), 0);
    for (const int64_t axis : digits) {
      indices[axis] = axis == digits.back() ? rest : rest % packed.shape[axis];
      rest = rest / packed.shape[axis];
    }
    return element_if(node->args[0], 0, packed.dtype, indices, node->args[1]);
  };
  for (Stage& stage : gather.definition.stages) stage.body = rewrite(stage.body, reroute);
  gather.definition.inputs[0] = packed;
  gather.inputs[0] = {packed, dense_layout(packed.shape), true};
  return gather;
}

}  // namespace

void gather_from_packed_tables(const Program& program, std::vector<Kernel>& kernels,
                               const std::function<Kernel(const Task&)>& lower_task) {
  std::map<int64_t, Definition> packings;  // By buffer.
  for (const Step& step : program.steps) {
    for (const auto& [operand, packing] : kernels[step.task].packings) {
      const int64_t buffer = step.arguments[operand].buffer;
      const Tensor& table = program.buffers[buffer].contents;
      if (std::ssize(table.bytes()) >= kLeastTableBytes && packing.inputs[0].shape[0].is(table.size()) &&
          !digits_of(packing).empty())
        packings.try_emplace(buffer, packing);
    }
  }
  for (const Step& step : program.steps) {
    const Task& task = program.tasks[step.task];
    const auto found = packings.find(step.arguments[0].buffer);
    if (task.kind != Kind::gather || !task.fused_stages.empty() || found == packings.end()) continue;
    // Other steps may share this task, and their tables are then packed the same way. So the gather must read
    // a whole dense table of the size that the packing expects.
    const Operand& table = task.inputs[0];
    if (element_count(table.type.shape) != found->second.inputs[0].shape[0] ||
        table.layout != dense_layout(table.type.shape))
      continue;
    kernels[step.task] = lower_task(reading_packed(task, found->second));
    kernels[step.task].packings[0] = found->second;
  }
}

}  // namespace hone
