// What the search knows of a task, beside its space.
#pragma once

#include "compiler/schedules/space/features.h"
#include "compiler/tasks/task.h"
#include "support/target.h"

namespace hone {

// Each trait is at least 1. A fused kernel's have their stage's prefix, such as "2.", as its knobs do.
Traits traits_of(const Task& task, const Target& target);

// The arithmetic that no schedule of the task avoids.
int64_t least_flop_of(const Task& task, const Target& target);

}  // namespace hone
