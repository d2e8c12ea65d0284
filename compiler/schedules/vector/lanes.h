// Inside this folder: walking an axis a vector at a time.
#pragma once

#include <functional>
#include <vector>

#include "compiler/expr/expr.h"
#include "compiler/loop/builder.h"

namespace hone {

// One vector's worth of an axis.
struct Lanes {
  int count = 1;
  Expr active = 1;  // How many of the leading lanes lie inside the axis.
  Expr first = 0;   // The index of lane 0.
  Expr lane = 0;    // A variable for the lane's number, which the Vectorizer turns into vectors.
  Expr live =
      boolean(true);  // Where it is false, a GPU's thread computes a full vector and stores none of it.

  Lanes() = default;
  // `left` is how much of the axis there is from `start` on.
  Lanes(int width, Expr start, const Expr& left);

  Expr index() const { return first + lane; }
  bool full() const { return active.is(count); }
  Expr mask() const;  // Of the active lanes.
};

struct VectorWalk {
  int lanes = 1;
  int64_t unroll = 1;
  bool shared = false;  // Whether the vectors are divided among the threads.
};

// Covers 0..extent-1 in groups of at most `unroll` vectors. Each vector has at least one active lane.
void for_each_vector(loop::Builder& b, const Expr& extent, const VectorWalk& walk,
                     const std::function<void(const std::vector<Lanes>& group)>& body);

// A horizontal reduction, which joins the two halves until a scalar is left. The lanes must be a power of
// two.
Expr join_lanes(Expr vector, const std::function<Expr(const Expr&, const Expr&)>& join);

// The lanes from..from+count-1 of a vector.
Expr slice_lanes(const Expr& vector, int64_t from, int64_t count);

}  // namespace hone
