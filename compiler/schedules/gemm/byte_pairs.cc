#include "compiler/schedules/gemm/byte_pairs.h"

#include "compiler/tasks/saturation.h"

namespace hone {

bool suits_byte_pairs(const Task& task) {
  // Listing a run's extra steps takes time quadratic in its length.
  constexpr int64_t kMostDepth = 8192;
  return task.inputs[1].rarely_saturates && task.inputs[0].type.dtype == DType::uint8 && is_prepacked(task) &&
         element_count(task.definition.stages[0].reduce_shape)->range.max <= kMostDepth;
}

BytePairs::BytePairs(Nest& nest)
    : nest_(nest), runs_(nest.extents.batches * nest.cut.panels * element_count(nest.extents.runs)) {}

Definition BytePairs::packing(Definition plain) const {
  Definition& d = plain;
  const Shape plain_shape = d.result().type.shape;
  const Expr& steps = nest_.extents.steps;
  const int64_t width = nest_.cut.width;
  const auto byte = [&](const Indices& word, int64_t place) {
    return cast(DType::int32,
                d.at(1, unflatten(flatten(word, {runs_, steps, width}) * 4 + place, plain_shape)));
  };
  const auto in_place = [&](const Indices& word, int64_t place) {
    return apply(Op::shift_left, {apply(Op::bit_and, {byte(word, place), 255}), 8 * place});
  };
  // The sum of two weights of opposite signs is small, and so are their products' sums.
  const auto taken_from = [&](const Indices& word, int64_t second) {
    const Expr sum = byte(word, second - 1) + byte(word, second);
    return select(sum > kMostOfAPair || sum < -kMostOfAPair, in_place(word, second), 0);
  };
  const int64_t taken = d.add(map_stage(
      {runs_, steps, width}, [&](const Indices& i) { return taken_from(i, 1) + taken_from(i, 3); }));
  const auto add_sums = [&](const Expr& terms, Reduction reduction, const auto& holds) {
    return d.add(reduce_stage({runs_, steps}, reduction, {terms}, [&](const Indices& i, const Indices& r) {
      return cast(DType::int32, holds(i[0], i[1], r[0]));
    }));
  };
  const int64_t has_extra =
      add_sums(width, Reduction::max, [&](const Expr& run, const Expr& step, const Expr& column) {
        return !equal(d.at(taken, {run, step, column}), 0);
      });
  const int64_t so_far =
      add_sums(steps, Reduction::sum, [&](const Expr& run, const Expr& step, const Expr& other) {
        return other <= step && d.at(has_extra, {run, other}) > 0;
      });
  const int64_t places =
      add_sums(steps - 1, Reduction::sum, [&](const Expr& run, const Expr& extra, const Expr& step) {
        return d.at(so_far, {run, step}) <= cast(DType::int32, extra);
      });

  const Expr rows = runs_ * steps;
  const int64_t lists =
      d.add(map_stage({ceil_div(runs_ * (steps + 1), width) * width}, [&](const Indices& i) {
        const Expr run = min(i[0] / (steps + 1), runs_ - 1);
        const Expr entry = i[0] % (steps + 1);
        return select(equal(entry, 0), d.at(so_far, {run, steps - 1}),
                      d.at(places, {run, max(entry - 1, 0)}));
      }));
  d.add(map_stage({2 * rows + ceil_div(runs_ * (steps + 1), width), width}, [&](const Indices& i) {
    const Indices word{i[0] / steps % runs_, i[0] % steps, i[1]};
    const Expr whole = in_place(word, 0) + in_place(word, 1) + in_place(word, 2) + in_place(word, 3);
    const Expr place = min(max(cast(DType::int64, d.at(places, {word[0], word[1]})), 0), steps - 1);
    return select(i[0] < rows, whole - d.at(taken, word),
                  select(i[0] < 2 * rows, d.at(taken, {word[0], place, i[1]}),
                         d.at(lists, {max(i[0] - 2 * rows, 0) * width + i[1]})));
  }));
  return plain;
}

void BytePairs::multiply(const Site& site, RegisterTile& tile, const Steps& steps) {
  tile.multiply(steps);
  loop::Builder& b = nest_.b;
  const Expr& length = nest_.extents.steps;
  const int64_t width = nest_.cut.width;
  const Expr run = b.let((site.batch * nest_.cut.panels + site.panel) * element_count(nest_.extents.runs) +
                         flatten(site.run.run, nest_.extents.runs));
  const auto word = [&](Type type, const Expr& position) {
    return load(type, offset(nest_.vectorizer->memory_of(1).address, position, 4), true);
  };
  // A trial is timed with made-up weights, whose lists must count as empty.
  const auto listed = [&](const Expr& entry, const Expr& most) {
    const Expr number =
        cast(DType::int64, word({DType::int32}, 2 * runs_ * length * width + run * (length + 1) + entry));
    return select(number >= 0 && number <= most, number, 0);
  };
  tile.multiply(
      {.count = b.let(listed(0, length), "extras"),
       .a = [&](int64_t row, const Expr& extra) { return steps.a(row, listed(1 + extra, length - 1)); },
       .b =
           [&](int64_t vector, const Expr& extra) {
             const Type type = nest_.instruction.of_b();
             return word(type, ((runs_ + run) * length + extra) * width + vector * type.lanes);
           }});
}

}  // namespace hone
