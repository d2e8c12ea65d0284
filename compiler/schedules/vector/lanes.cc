#include "compiler/schedules/vector/lanes.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace hone {

Lanes::Lanes(int width, Expr start, const Expr& left)
    : count(width), active(min(left, width)), first(std::move(start)) {
  const int64_t most = active->range.max;
  if (most > 1) lane = variable("lane", {}, {0, most - 1});
}

Expr Lanes::mask() const {
  std::vector<int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  if (!active.as_integer()) return lane_list(DType::int32, numbers) < cast(DType::int32, active);
  for (int64_t& number : numbers) number = number < active->integer ? 1 : 0;
  return lane_list(DType::boolean, numbers);
}

void for_each_vector(loop::Builder& b, const Expr& extent, const VectorWalk& walk,
                     const std::function<void(const std::vector<Lanes>&)>& body) {
  const int64_t step = walk.lanes * walk.unroll;
  const auto run = [&](const Expr& first, int64_t length) {
    std::vector<Lanes> group;
    for (int64_t at = 0; at < length; at += walk.lanes)
      group.emplace_back(walk.lanes, first + at, length - at);
    body(group);
  };
  const auto whole = [&](const Expr& group) { run(group * step, step); };
  const Expr groups = extent / step;
  if (walk.shared) {
    b.share("vectors", groups, whole);
  } else {
    b.loop("vectors", 0, groups, whole);
  }

  const Expr done = groups * step;
  const Expr left = extent - done;
  if (left.is(0)) return;
  b.when(walk.shared ? equal(loop::part_parameter(), 0) : boolean(true), [&] {
    if (left.as_integer()) return run(done, left->integer);
    b.loop("rest", 0, ceil_div(left, walk.lanes), [&](const Expr& vector) {
      const Expr first = done + vector * walk.lanes;
      body({Lanes(walk.lanes, first, max(extent - first, 1))});
    });
  });
}

Expr join_lanes(Expr vector, const std::function<Expr(const Expr&, const Expr&)>& join) {
  for (int half = vector->type.lanes / 2; half > 0; half /= 2)
    vector = join(slice_lanes(vector, 0, half), slice_lanes(vector, half, half));
  return vector;
}

Expr slice_lanes(const Expr& vector, int64_t from, int64_t count) {
  if (count == vector->type.lanes) return vector;
  std::vector<int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), from);
  return shuffle(vector, vector, std::move(numbers));
}

}  // namespace hone
