// Inside this folder: attention in one launch, with no scores in the GPU's memory.
#pragma once

#include "compiler/schedules/gpu/factors.h"

namespace hone::gpu {

inline constexpr int64_t kQueriesOfAWarp = 16;

struct AttentionSchedule {
  int64_t warps = 1;
  int64_t keys = 32;  // Of one step.
};

// A block's rows are queries, each for every head that shares its keys.
Expr rows_of_attention(const Task& task);
Expr blocks_of_attention(const Task& task, int64_t warps);

Kernel lower_attention(const Task& task, const Target& target, const AttentionSchedule& schedule);

}  // namespace hone::gpu
