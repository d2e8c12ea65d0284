// Inside this folder: one launch as it is written, and what the families share.
//
// A thread past the end of a tensor works on the last element again, and stores nothing. So loads need no
// guard, and every thread comes to every barrier.
//
// The loop IR's words are a processor's: `shared` is scratch in global memory, and `local` is what CUDA calls
// shared memory.
#pragma once

#include "compiler/schedules/family.h"
#include "compiler/schedules/vector/vectorizer.h"

namespace hone::gpu {

inline constexpr int64_t kVectorBytes = 16;

struct Phase {
  Phase(const Task& task, const Target& target, const Expr& blocks, int64_t threads);
  Phase(const Phase&) = delete;

  loop::Function finish() { return b.finish(grid); }

  loop::Builder b;
  Vectorizer vectorizer;
  loop::Grid grid;
};

// The index, or the last one inside the extent.
Expr clamped(const Expr& index, const Expr& extent);

// Vector number `vector` of an axis whose extent the width divides.
Lanes whole_vector(const Expr& vector, int width, const Expr& extent);

// The largest power of two, up to `most`, that is known to divide the extent.
int dividing_width(const Expr& extent, int64_t most);

// The widths up to 16 bytes of the task's elements that divide the extent.
std::vector<int64_t> vector_widths(const Task& task, const Expr& extent);

// Reduces `total` over each group of `lanes` neighbouring threads of a warp. All of them get the result.
Expr join_threads(loop::Builder& b, Reduction reduction, Expr total, int64_t lanes);

// The distinct reads of a tensor in a formula.
std::vector<Expr> reads_of(const Expr& formula, int64_t tensor);
Indices indices_of(const Expr& read);

// A packing of the constant, whose elements `formula` gives from reads of the task's input.
Definition packing_of(const Task& task, int64_t input, const Shape& shape,
                      const std::function<Expr(const Indices&)>& formula);

}  // namespace hone::gpu
