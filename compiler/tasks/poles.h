#pragma once

#include "compiler/tasks/task.h"

namespace hone {

// Whether a float sum goes into a function that has a pole, or an edge to its domain. Near one, the function
// magnifies the sum's last bits, which depend on the schedule.
bool has_pole_after_sum(const Task& task);

}  // namespace hone
