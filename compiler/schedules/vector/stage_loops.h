// Inside this folder: loops for any stage of any definition, with vectors along its result's memory.
#pragma once

#include "compiler/schedules/vector/vectorizer.h"

namespace hone {

enum class Sums : uint8_t {
  usual,
  wide,      // Floats are summed as float64.
  unrolled,  // A small window's taps are unrolled, and products use FMA.
};

struct StageSchedule {
  int64_t fused_axes = 1;  // This many of the innermost axes are collapsed into one loop.
  int lanes = 1;
  int64_t unroll = 1;
  Sums sums = Sums::usual;
};

// Emits the loops that compute a stage, with the work shared among the threads.
void emit_stage(loop::Builder& b, Vectorizer& vectorizer, const Stage& stage, const Memory& result,
                const StageSchedule& schedule);

// Sets each piece's value to the stage's elements at the piece's indices.
void compute_pieces(loop::Builder& b, Vectorizer& vectorizer, const Stage& stage, Sums sums,
                    std::vector<Piece>& pieces);

// The layout of an intermediate stage: dense, and in the output's axis order if their ranks are equal.
Layout layout_of_stage(const Task& task, const Stage& stage);

// The vector loop that `emit_stage` emits for a choice of fused axes and lanes. A space compares these to
// drop schedules that give the same code.
struct StageWalk {
  int64_t length = 0;  // The most elements, or 0 where blocks are transposed in registers instead.
  int64_t lanes = 1;

  auto operator<=>(const StageWalk&) const = default;
};

StageWalk walk_of(const Task& task, const Target& target, const Stage& stage, int64_t fused, int64_t lanes);

// The most axes that can be fused while every read of a task's input stays one load or one broadcast.
int64_t fusable_axes(const Task& task, const Stage& stage, const Layout& result, int lanes);

// Nested loops over all of `shape`.
void for_each_index(loop::Builder& b, const Shape& shape, const std::function<void(const Indices&)>& body);

}  // namespace hone
