#pragma once

#include "compiler/tasks/task.h"

namespace hone {

// Whether a float sum feeds a division, log, sqrt or pow. Near its pole or the edge of its domain, such a
// function magnifies the sum's last bits, which depend on the schedule.
bool has_pole_after_sum(const Task& task);

}  // namespace hone
