// Finds schedules that won for similar tasks or in other settings, to reuse for a task.
#pragma once

#include "compiler/library/compilation.h"
#include "db/log.h"

namespace hone {

struct TransferredSchedule {
  Schedule schedule;  // In the task's space.
  // How unlike the source's task and setting are: about the number of doublings between their sizes.
  double distance = 0;
};

enum class Sources : uint8_t {
  to_build,  // Only winners for this target and code generator, which may ship without a trial.
  to_try,    // Any winner, as a hint for the search.
};

// Nearest first, and each schedule once.
std::vector<TransferredSchedule> find_transfers(const db::Log& log, const TaskSummary& task,
                                                const db::Setting& setting, Sources sources, size_t limit);

}  // namespace hone
