// Inside this folder: attention in one launch, with no scores in the GPU's memory.
#pragma once

#include "compiler/schedules/gpu/factors.h"

namespace hone::gpu {

inline constexpr int64_t kQueriesOfAWarp = 16;

struct AttentionSchedule {
  int64_t warps = 1;
  int64_t keys = 32;  // Of one step.
};

// The rows of Q for one key head: one for each query and each query head that shares those keys.
Expr rows_of_attention(const Task& task);
Expr blocks_of_attention(const Task& task, int64_t warps);

Kernel lower_attention(const Task& task, const Target& target, const AttentionSchedule& schedule);

}  // namespace hone::gpu
