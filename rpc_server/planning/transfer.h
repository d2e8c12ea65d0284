// Schedules that won elsewhere, for a task that has no winner here.
#pragma once

#include "compiler/library/compilation.h"
#include "db/log.h"

namespace hone {

struct TransferredSchedule {
  Schedule schedule;  // In the task's space.
  // How far its own task and setting are: about the number of doublings and halvings between their sizes.
  double distance = 0;
};

enum class Sources : uint8_t {
  to_build,  // Those of this target and this code generator, which may ship untried.
  to_try,    // All.
};

// Nearest first, and each schedule once.
std::vector<TransferredSchedule> find_transfers(const db::Log& log, const TaskSummary& task,
                                                const db::Setting& setting, Sources sources, size_t limit);

}  // namespace hone
