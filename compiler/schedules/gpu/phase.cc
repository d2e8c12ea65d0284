#include "compiler/schedules/gpu/phase.h"

#include <algorithm>

#include "compiler/expr/rewrite.h"

namespace hone::gpu {

Phase::Phase(const Task& task, const Target& target, const Expr& blocks, int64_t threads)
    : vectorizer(b, task, target),
      grid{.blocks = blocks, .threads = threads, .operands = std::ssize(task.inputs) + 1} {}

Expr clamped(const Expr& index, const Expr& extent) { return min(index, max(extent - 1, 0)); }

Lanes whole_vector(const Expr& vector, int width, const Expr& extent) {
  Lanes lanes(width, clamped(vector, extent / width) * width, width);
  lanes.live = vector < extent / width;
  return lanes;
}

int dividing_width(const Expr& extent, int64_t most) {
  int width = 1;
  while (width < most && (extent % (2 * width)).is(0)) width *= 2;
  return width;
}

std::vector<int64_t> vector_widths(const Task& task, const Expr& extent) {
  constexpr int64_t kMostLanes = 8;  // Of arithmetic, in which each lane takes registers of its own.
  const int64_t lanes = kVectorBytes / size_of(task.output.type.dtype);
  const int widest = dividing_width(extent, task.kind == Kind::copy ? lanes : std::min(lanes, kMostLanes));
  std::vector<int64_t> widths{1};
  while (widths.back() < widest) widths.push_back(2 * widths.back());
  return widths;
}

Expr join_threads(loop::Builder& b, Reduction reduction, Expr total, int64_t lanes) {
  for (int64_t distance = lanes / 2; distance > 0; distance /= 2) {
    total = b.let(total);
    total = combine(reduction, total, b.let(gpu_operation(GpuOp::exchange, total->type, {total, distance})));
  }
  return b.let(total);
}

std::vector<Expr> reads_of(const Expr& formula, int64_t tensor) {
  std::vector<Expr> reads;
  visit(formula, [&](const Expr& node) {
    if (node->op == Op::element && node->integer == tensor) reads.push_back(node);
  });
  return reads;
}

Indices indices_of(const Expr& read) { return {read->args.begin() + 2, read->args.end()}; }

Definition packing_of(const Task& task, int64_t input, const Shape& shape,
                      const std::function<Expr(const Indices&)>& formula) {
  const Operand& operand = task.inputs[input];
  // The building machine may have no instructions for float16.
  const DType dtype = operand.type.dtype == DType::float16 ? DType::uint16 : operand.type.dtype;
  Definition packing{{{dtype, {span_of(operand.layout, operand.type.shape)}}}};
  packing.add(map_stage(shape, [&](const Indices& i) {
    return rewrite(formula(i), [&](const Expr& node) {
      if (node->op != Op::element) return node;
      return element_if(node->args[0], 0, dtype, {position_of(operand.layout, indices_of(node))}, 0);
    });
  }));
  return packing;
}

}  // namespace hone::gpu
