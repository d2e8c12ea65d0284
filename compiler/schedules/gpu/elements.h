// Inside this folder: a launch for any stage, in which neighbouring threads take neighbouring vectors of its
// result's memory.
#pragma once

#include "compiler/schedules/gpu/phase.h"
#include "compiler/schedules/vector/stage_loops.h"

namespace hone::gpu {

struct Walk {
  int64_t threads = 128;
  int64_t lanes = 1;  // This and the next shrink until they divide the extents.
  int64_t unroll =
      1;  // A thread's vectors. A reduction's lie side by side, so that their windows share loads.
  Sums sums = Sums::unrolled;
};

// Tensors that do not lie where the task says. One with no address is an operand that has been packed.
using Placed = std::map<int64_t, Memory>;
void place(Vectorizer& vectorizer, const Placed& placed);

// A place in the kernel's scratch.
Memory add_scratch(Kernel& kernel, const TensorType& type, const Layout& layout);

// A result with no address is the task's output.
loop::Function store_stage(const Task& task, const Target& target, const Stage& stage, const Placed& placed,
                           const Memory& result, const Walk& walk);

// `stage` gives the values of the task's first, and the others follow in the same thread.
loop::Function finish_stage(const Task& task, const Target& target, const Stage& stage, const Placed& placed,
                            const Walk& walk);

}  // namespace hone::gpu
