// Inside this folder: loops for any stage of any definition, with vectors along its result's memory.
#pragma once

#include "compiler/schedules/vector/vectorizer.h"

namespace hone {

enum class Sums : uint8_t {
  usual,
  wide,      // Floats are summed as float64.
  unrolled,  // A window's taps have no loop, and products are fused.
};

struct StageSchedule {
  int64_t fused_axes = 1;  // So many of the innermost axes are walked as one.
  int lanes = 1;
  int64_t unroll = 1;
  Sums sums = Sums::usual;
};

// Emits the loops that compute a stage, with the work shared among the threads.
void emit_stage(loop::Builder& b, Vectorizer& vectorizer, const Stage& stage, const Memory& result,
                const StageSchedule& schedule);

// The stage's elements at each piece's indices.
void compute_pieces(loop::Builder& b, Vectorizer& vectorizer, const Stage& stage, Sums sums,
                    std::vector<Piece>& pieces);

// Where a stage that is not the last lies: in the same order as the result.
Layout layout_of_stage(const Task& task, const Stage& stage);

// What `emit_stage` makes of so many fused axes and lanes.
struct StageWalk {
  int64_t length = 0;  // At most. It is 0 where blocks are transposed in registers instead.
  int64_t lanes = 1;

  auto operator<=>(const StageWalk&) const = default;
};

StageWalk walk_of(const Task& task, const Target& target, const Stage& stage, int64_t fused, int64_t lanes);

// The most axes that can be fused while every read of a task's input stays one load or one broadcast.
int64_t fusable_axes(const Task& task, const Stage& stage, const Layout& result, int lanes);

// Nested loops over all of `shape`.
void for_each_index(loop::Builder& b, const Shape& shape, const std::function<void(const Indices&)>& body);

}  // namespace hone
