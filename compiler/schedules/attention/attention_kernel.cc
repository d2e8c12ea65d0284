#include "compiler/schedules/attention/attention_kernel.h"

#include <limits>

namespace hone {

AttentionKernel::AttentionKernel(const Task& of_task, const Target& on_target,
                                 const AttentionSchedule& by_schedule)
    : task(of_task),
      target(on_target),
      schedule(by_schedule),
      op(std::get<op::Attention>(task.anchor)),
      lanes(static_cast<int>(target.vector_bytes / size_of(DType::float32))),
      instruction{.accumulator = {DType::float32, lanes}, .registers = target.vector_registers},
      batches(op.query.type.shape[0]),
      heads(op.query.type.shape[1]->integer),
      group(heads / task.inputs[kKeys].type.shape[1]->integer),
      queries(op.query.type.shape[2]),
      keys(task.inputs[kKeys].type.shape[2]),
      key_size(op.query.type.shape[3]->integer),
      value_size(task.inputs[kValues].type.shape[3]->integer) {}

void AttentionKernel::add_phase(const loop::Builder::Block& body) {
  b = {};
  vectorizer.emplace(b, task, target);
  body();
  kernel.phases.push_back(b.finish());
}

Expr AttentionKernel::local(const Expr& floats) {
  return offset(loop::local_parameter(), reserve(kernel.local_bytes, floats * size_of(DType::float32)), 1);
}

Indices AttentionKernel::indices_of(const Expr& item, const Shape& shape) {
  Indices indices = unflatten(item, shape);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    indices[axis] = b.let(min(max(indices[axis], 0), shape[axis]->range.max - 1));
  return indices;
}

std::vector<Lanes> AttentionKernel::vectors_of(int64_t length) const {
  std::vector<Lanes> vectors;
  for (int64_t first = 0; first < length; first += lanes) vectors.emplace_back(lanes, first, length - first);
  return vectors;
}

void AttentionKernel::store_query(const Expr& to, const Expr& batch, const Expr& head, const Expr& query) {
  for (const Lanes& own : vectors_of(key_size)) {
    const Expr value =
        vectorizer->value(formula_at(op.query, {batch, head, query, own.index()}) * real(op.scale), own);
    b.store(at(to, own.first), own.full() ? value : select(own.mask(), value, real(0)));
  }
}

std::pair<Expr, Expr> AttentionKernel::keys_seen_by(const Expr& batch, const Expr& query) {
  const auto bound = [&](const Stage& stage, const Expr& otherwise) {
    return b.let(min(max(vectorizer->value(formula_at(stage, {batch, query}, otherwise)), 0), keys), "key");
  };
  const Expr first = bound(op.first, 0);
  return {first, bound(op.end, keys)};
}

// The highest score stays finite, so that a block of hidden keys has weights of 0 and not NaN.
std::pair<Expr, Expr> AttentionKernel::start_of(const Expr& head, const Expr& has_sink) {
  const Expr lowest = real(std::numeric_limits<float>::lowest(), instruction.accumulator);
  const Expr none = real(0, instruction.accumulator);
  if (!op.sink.body.defined()) return {lowest, none};
  const Expr sink = computed(formula_at(op.sink, {head}));
  const Expr highest = b.let(max(lowest, sink));
  return {highest, b.let(select(has_sink, power(sink, highest), none))};
}

Expr AttentionKernel::address_of(int64_t input, const Expr& batch, const Expr& key_head,
                                 const Expr& key) const {
  const Memory& memory = vectorizer->memory_of(input);
  return offset(memory.address, position_of(memory.layout, {batch, key_head, key, 0}),
                size_of(task.inputs[input].type.dtype));
}

}  // namespace hone
