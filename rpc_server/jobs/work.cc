#include "rpc_server/jobs/work.h"

#include "rpc_server/jobs/device_choice.h"
#include "rpc_server/jobs/tuning_run.h"
#include "support/sleep.h"

namespace hone {
namespace {

using namespace std::chrono_literals;

void set_activity(Job& job, const std::string& activity) {
  job.update([&](v1::JobStatus& status) { status.set_activity(activity); });
}

// Waits until the job's device key is chosen and has a usable agent. The claim is made as soon as the key is
// known, because it stops that key's agents from leaving when idle.
void await_device(Farm& farm, Work& work, std::optional<DevicePool::Claim>& claim) {
  db::Job& record = work.record;
  const Wishes wishes = wishes_of(work.request.model());
  const std::string waiting = "waiting for a device" +
                              (record.setting.device.empty() ? "" : " with the key " + record.setting.device);
  const Deadline deadline = after(work.wait_seconds);
  for (bool first = true;; first = false) {
    const std::set<std::string> usable = farm.devices.usable_keys();
    const bool is_late = after(0s) > deadline;
    if (record.setting.target.empty() &&
        (is_late || (wishes.device.empty() ? !usable.empty() : usable.contains(wishes.device))))
      record.setting = choose_on_farm(farm, wishes, !is_late).value_or(record.setting);
    if (!record.setting.target.empty() && !claim) {
      const double patience = std::max(work.request.wait_seconds(), farm.limits.patience_seconds);
      claim.emplace(farm.devices, Claimant{record.id, record.user, record.priority, record.setting.device,
                                           record.setting.threads, patience,
                                           [job = work.job, waiting] { set_activity(*job, waiting); }});
    }
    if (claim && usable.contains(record.setting.device)) return;
    if (is_late) choose_on_farm(farm, {.device = record.setting.device}, false);
    if (first) set_activity(*work.job, waiting);
    work.workers.reset();
    if (!sleep_for(0.2, work.job->stopper().get_token())) throw interruption();
  }
}

}  // namespace

void carry_out(Farm& farm, Admission& admission, Work& work) {
  db::Job& record = work.record;
  const std::stop_token stop = work.job->stopper().get_token();
  std::optional<DevicePool::Claim> claim;
  await_device(farm, work, claim);
  const BuilderPool::Demand demand(farm.builders);
  const Admission::Ticket ticket(admission, record.user, record.priority, record.setting.device);
  if (!ticket.is_admitted()) {
    set_activity(*work.job, "waiting for other jobs");
    work.workers.reset();
  }
  ticket.wait(stop);

  farm.log.start_job(record.id, record.setting);
  record.state = db::JobState::running;
  record.unit = farm.log.find_device(record.setting.device).value().unit;
  work.job->update([&](v1::JobStatus& status) {
    describe_job(record, status);
    status.set_activity("importing the model");
  });
  if (!work.workers) {
    const double start = steady_seconds();
    work.workers.emplace(farm.compilers, work.model, record.options, record.setting, stop);
    record.spent_seconds += steady_seconds() - start - work.workers->import_wait_seconds();
  }
  run_tuning(farm, *work.workers, *claim, work);
}

}  // namespace hone
