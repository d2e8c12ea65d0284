// Inside this folder: builds branches and loops that execute at run time.
//
// A callback writes each body into the enclosing graph, so that it can use what is known about the values
// around it. The body's nodes are then cut out into a graph of their own.
#pragma once

#include "compiler/import/value.h"

namespace hone {

using Values = std::vector<Value>;

// Returns the results of `write`. If it throws bad input or would need --max-extent, discards its nodes and
// returns nothing.
std::optional<Values> try_writing(GraphWriter& writer, const std::function<Values()>& write);

// Applies the current body's size assumptions to a value from outside it. A body may need tighter constraints
// than the rest of the model, as under `if (count > 0)`. It then sees the extent max(count, 1), and a run
// that enters the body checks that this equals count.
Value as_assumed(GraphWriter& writer, Value value);

// Adds an If. The branches' results must agree in type and rank. If a branch is invalid at every size, the
// runs that would take it fail.
Values branch(GraphWriter& writer, const Expr& condition, const std::function<Values()>& then,
              const std::function<Values()>& otherwise);

struct Iteration {
  Values carried;
  Values collected;
  Expr continues = boolean(true);
};

struct LoopHead {
  Expr limit;  // The maximum trip count. If it is undefined, --max-extent bounds the iterations.
  Values carried;
  Values scanned;  // Their first extent is the limit.
  Expr starts = boolean(true);
  bool is_limit_far = false;  // The limit's range may be huge, so --max-extent bounds the iterations too.
  bool may_vary = false;      // Whether a carried value's extents may change, up to --max-extent.
};

using LoopBody = std::function<Iteration(const Expr& number, const Values& carried, const Values& rows)>;

// Adds a Loop. Returns the final carried values, and then the collected ones, stacked along a new first axis.
Values loop(GraphWriter& writer, const LoopHead& head, const LoopBody& body);

inline constexpr int64_t kMostIterationsUnrolled = 10'000;

// Like `loop`, but fully unrolled, so values may be sequences and may change shape. The trip count must be a
// compile-time constant of at least 1.
Values unroll(GraphWriter& writer, const LoopHead& head, const LoopBody& body);

// Calls `unroll` if the limit is the constant 1 or 2, and `loop` otherwise.
Values scan(GraphWriter& writer, const LoopHead& head, const LoopBody& body);

}  // namespace hone
