// What the search knows of a task, beside its space.
#pragma once

#include "compiler/schedules/space/features.h"
#include "compiler/tasks/task.h"

namespace hone {

// Each is at least 1. Those of a chain's links follow their numbers, as their knobs do.
Traits traits_of(const Task& task);

// The arithmetic that no schedule of the task avoids.
int64_t least_flop_of(const Task& task);

}  // namespace hone
