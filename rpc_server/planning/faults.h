// Which of a task's schedules the log forbids to ship.
#pragma once

#include <map>

#include "compiler/library/compilation.h"
#include "db/log.h"

namespace hone {

// The task's schedules with a failure that still counts (see Log::failures), and their verdicts.
std::map<Schedule, Verdict> failed_schedules(const db::Log& log, const TaskSummary& task,
                                             const db::Setting& setting);

// Throws if the job is not done, or if its library has a schedule that has failed since.
void require_sound_plan(const db::Log& log, const std::string& job);

}  // namespace hone
