// A scatter copies its data. Then a thread for each column applies the updates in order, because two may
// write the same element.
#include "compiler/schedules/gpu/elements.h"
#include "compiler/schedules/gpu/families.h"

namespace hone::gpu {
namespace {

Space space(const Task& task, const Machine& /*machine*/) {
  Space space;
  space.add(kVectorWidth, {vector_widths(task, element_count(task.output.type.shape)), kVectorBytes});
  return space;
}

Kernel lower_scatter(const Task& task, const Machine& machine, const Schedule& schedule) {
  const Definition& d = task.definition;
  const Shape& shape = task.output.type.shape;
  const Walk walk{.lanes = schedule[kVectorWidth]};
  const Stage copy = map_stage(shape, [&](const Indices& i) { return d.at(0, i); });

  Phase phase(task, machine.target, max(ceil_div(shape[1], walk.threads), 1), walk.threads);
  Vectorizer& vectorizer = phase.vectorizer;
  vectorizer.place(0, vectorizer.output());
  const Expr column = phase.grid.block() * walk.threads + phase.grid.thread();
  phase.b.loop("update", 0, d.inputs[1].shape[0], [&](const Expr& number) {
    const Expr given = phase.b.let(vectorizer.value(d.at(1, {number})));
    const Expr row = phase.b.let(select(given < 0, given + shape[0], given), "row");
    const Expr inside = row >= 0 && row < shape[0];
    phase.b.fail_if(!inside);
    phase.b.when(inside && column < shape[1], [&] {
      const Expr value = combine(std::get<op::Scatter>(task.anchor).reduction, d.at(0, {row, column}),
                                 d.at(2, {number, column}));
      vectorizer.store(vectorizer.output(), {row, column}, vectorizer.value(value));
    });
  });
  return {{store_stage(task, machine.target, copy, {}, {{}, task.output.layout}, walk), phase.finish()}};
}

}  // namespace

Family scatter_family() { return {hone::scatter_family().takes, space, lower_scatter}; }

}  // namespace hone::gpu
