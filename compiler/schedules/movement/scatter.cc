// A scatter copies its data, and then applies its updates in order, on one thread because two may write the
// same element.
#include "compiler/schedules/families.h"
#include "compiler/schedules/vector/stage_loops.h"

namespace hone {
namespace {

bool takes(const Task& task) { return std::holds_alternative<op::Scatter>(task.anchor); }

Space space(const Task& task, const Machine& machine) {
  const int64_t lanes = full_lanes(task, machine.target);
  Space space;
  space.add(kVectorWidth, {{1, lanes}, lanes});
  space.add(kUnroll, given(kVectorWidth), [&](int64_t width) {
    return distinct(Counts{{1, 2, 4}, 2}, [&](int64_t unroll) {
      return unroll_in_effect(unroll, task.output.type.shape[1], width);
    });
  });
  return space;
}

Kernel lower_scatter(const Task& task, const Machine& machine, const Schedule& schedule) {
  const VectorWalk walk{static_cast<int>(schedule[kVectorWidth]), schedule[kUnroll]};
  const Definition& d = task.definition;
  const Shape& shape = task.output.type.shape;

  loop::Builder copy;
  Vectorizer copier(copy, task, machine.target);
  emit_stage(copy, copier, map_stage(shape, [&](const Indices& i) { return d.at(0, i); }), copier.output(),
             {1, walk.lanes, walk.unroll});

  loop::Builder b;
  Vectorizer vectorizer(b, task, machine.target);
  vectorizer.place(0, vectorizer.output());
  const auto update = [&](const Expr& number) {
    const Expr given = b.let(vectorizer.value(d.at(1, {number})));
    const Expr row = b.let(select(given < 0, given + shape[0], given), "row");
    const auto apply_vectors = [&](const std::vector<Lanes>& group) {
      for (const Lanes& lanes : group) {
        const Expr value = combine(std::get<op::Scatter>(task.anchor).reduction,
                                   d.at(0, {row, lanes.index()}), d.at(2, {number, lanes.index()}));
        vectorizer.store(vectorizer.output(), {row, lanes.index()}, vectorizer.value(value, lanes), lanes);
      }
    };
    const Expr inside = row >= 0 && row < shape[0];
    b.fail_if(!inside);
    b.when(inside, [&] { for_each_vector(b, shape[1], walk, apply_vectors); });
  };
  b.when(equal(loop::part_parameter(), 0), [&] { b.loop("update", 0, d.inputs[1].shape[0], update); });
  return {{copy.finish(), b.finish()}};
}

}  // namespace

Family scatter_family() { return {takes, space, lower_scatter}; }

}  // namespace hone
