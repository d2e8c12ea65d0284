// Inside this folder: branches and loops that run with the model.
//
// A body is written by a function, into the same graph as everything else, so that it sees what is known of
// the values around it. Its nodes are then cut out into a graph of their own.
#pragma once

#include "compiler/import/value.h"

namespace hone {

using Values = std::vector<Value>;

// What `write` gives, or nothing if it is bad input or would need --max-extent. It then leaves no effect.
std::optional<Values> try_writing(GraphWriter& writer, const std::function<Values()>& write);

// A value from outside the body that is being written. A body may need more of the sizes than the model
// around it does, as under `if (count > 0)`. It then sees the extent max(count, 1), and a run that enters it
// checks that.
Value as_assumed(GraphWriter& writer, Value value);

// The branches must agree in their types and ranks. One that suits no size fails the runs that would take it.
Values branch(GraphWriter& writer, const Expr& condition, const std::function<Values()>& then,
              const std::function<Values()>& otherwise);

struct Iteration {
  Values carried;
  Values collected;
  Expr continues = boolean(true);
};

struct LoopHead {
  Expr limit;  // Without one, --max-extent bounds the iterations.
  Values carried;
  Values scanned;  // Their first extent is the limit.
  Expr starts = boolean(true);
  bool is_limit_far = false;  // Whether --max-extent bounds the iterations although there is a limit.
  bool may_vary = false;      // Whether a carried value's extents may change, up to --max-extent.
};

using LoopBody = std::function<Iteration(const Expr& number, const Values& carried, const Values& rows)>;

// The last carried values, and then the collected ones, stacked along a new first axis.
Values loop(GraphWriter& writer, const LoopHead& head, const LoopBody& body);

inline constexpr int64_t kMostIterationsUnrolled = 10'000;

// The same, with the iterations written one after another. So values may be sequences, and change their
// shapes. Constants must decide how many iterations there are.
Values unroll(GraphWriter& writer, const LoopHead& head, const LoopBody& body);

// Unrolls a loop whose limit is 1 or 2, and runs any other.
Values scan(GraphWriter& writer, const LoopHead& head, const LoopBody& body);

}  // namespace hone
