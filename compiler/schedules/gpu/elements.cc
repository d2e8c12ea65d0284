#include "compiler/schedules/gpu/elements.h"

#include <algorithm>

namespace hone::gpu {
namespace {

using Consume = std::function<void(Vectorizer&, std::vector<Piece>)>;

loop::Function walk_stage(const Task& task, const Target& target, const Stage& stage, const Placed& placed,
                          const Layout& result, const Walk& walk, const Consume& consume) {
  const AxisOrder order = memory_order(result);
  Shape shape;
  for (const int64_t axis : order) shape.push_back(stage.type.shape[axis]);
  const bool reduces = stage.reduction != Reduction::none;
  int64_t beside = reduces && shape.size() > 1 ? walk.unroll : 1;
  while (beside > 1 && !(shape.end()[-2] % beside).is(0)) --beside;
  if (beside > 1) shape.end()[-2] = shape.end()[-2] / beside;
  const int64_t apart = reduces ? 1 : walk.unroll;
  const Expr count = element_count(shape);
  const int width = dividing_width(reduces && !shape.empty() ? shape.back() : count, walk.lanes);

  Phase phase(task, target, ceil_div(count / width, walk.threads * apart), walk.threads);
  if (count.is(0)) return phase.finish();
  place(phase.vectorizer, placed);
  std::vector<Piece> pieces;
  for (int64_t turn = 0; turn < apart; ++turn) {
    const Lanes lanes =
        whole_vector((phase.grid.block() * apart + turn) * walk.threads + phase.grid.thread(), width, count);
    const Indices in_memory = unflatten(lanes.index(), shape);
    for (int64_t neighbour = 0; neighbour < beside; ++neighbour) {
      Indices& indices = pieces.emplace_back(Piece{in_memory, lanes}).indices;
      for (size_t k = 0; k < order.size(); ++k)
        indices[order[k]] = k + 2 == order.size() ? in_memory[k] * beside + neighbour : in_memory[k];
    }
  }
  compute_pieces(phase.b, phase.vectorizer, stage, walk.sums, pieces);
  for (Piece& piece : pieces) piece.value = phase.b.let(piece.value);
  consume(phase.vectorizer, std::move(pieces));
  return phase.finish();
}

}  // namespace

Memory add_scratch(Kernel& kernel, const TensorType& type, const Layout& layout) {
  const int64_t at = reserve(kernel.shared_bytes, element_count(type.shape) * size_of(type.dtype));
  return {offset(loop::shared_parameter(), at, 1), layout};
}

void place(Vectorizer& vectorizer, const Placed& placed) {
  for (const auto& [tensor, memory] : placed)
    vectorizer.place(
        tensor,
        {memory.address.defined() ? memory.address : vectorizer.memory_of(tensor).address, memory.layout});
}

loop::Function store_stage(const Task& task, const Target& target, const Stage& stage, const Placed& placed,
                           const Memory& result, const Walk& walk) {
  return walk_stage(task, target, stage, placed, result.layout, walk,
                    [&](Vectorizer& vectorizer, const auto& pieces) {
                      vectorizer.store(result.address.defined() ? result : vectorizer.output(), pieces);
                    });
}

loop::Function finish_stage(const Task& task, const Target& target, const Stage& stage, const Placed& placed,
                            const Walk& walk) {
  return walk_stage(task, target, stage, placed, task.output.layout, walk,
                    [&](Vectorizer& vectorizer, auto pieces) {
                      for (Piece& piece : pieces)
                        piece.value = cast(task.definition.stages[0].type.dtype, piece.value);
                      vectorizer.finish(std::move(pieces));
                    });
}

}  // namespace hone::gpu
