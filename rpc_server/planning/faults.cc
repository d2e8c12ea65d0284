#include "rpc_server/planning/faults.h"

#include "rpc_server/planning/plans.h"
#include "support/error.h"

namespace hone {

std::map<Schedule, Verdict> failed_schedules(const db::Log& log, const TaskSummary& task,
                                             const db::Setting& setting) {
  std::map<Schedule, Verdict> failed;
  for (const db::Trial& trial : log.failures(task.key, setting))
    failed[parse_schedule(trial.schedule)] = trial.verdict;
  return failed;
}

void require_sound_plan(const db::Log& log, const std::string& job) {
  const db::Plan plan = log.find_plan(finished_job(log, job).id).value();
  for (const db::PlanKernel& kernel : plan.kernels) {
    const std::string fault = log.fault_of(kernel.task, kernel.schedule, plan.job.setting);
    if (fault.empty()) continue;
    throw failure("the library of job " + job + " has a schedule of " + kernel.task +
                  " that has failed since (" + fault + "); `hone build MODEL --job " + job +
                  "` makes one without it");
  }
}

}  // namespace hone
