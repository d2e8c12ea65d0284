#include "rpc_server/jobs/job.h"

namespace hone {

void describe_job(const db::Job& job, v1::JobStatus& status) {
  status.set_id(job.id);
  status.set_state(std::string(name_of(job.state)));
  status.set_error(job.error);
  status.set_model(job.model);
  status.set_name(job.name);
  status.set_device(job.setting.device);
  status.set_started_at(job.started_at);
  status.set_trials(job.trials);
  status.set_user(job.user);
  status.set_priority(static_cast<int32_t>(job.priority));
  status.set_unit(job.unit);
  status.set_label(job.label);
  status.set_finished_at(job.finished_at);
  status.set_size(job.size);
  if (job.default_cost) status.set_default_cost(*job.default_cost);
  if (job.output_error) status.set_output_error(*job.output_error);
  if (job.tuned_cost) status.set_tuned_cost(*job.tuned_cost);
}

bool has_ended(const v1::JobStatus& status) {
  return status.state() == "done" || status.state() == "failed" || status.state() == "cancelled";
}

void Job::update(const std::function<void(v1::JobStatus&)>& change) {
  const std::scoped_lock lock(mutex_);
  change(status_);
  ++version_;
  changed_.notify_all();
}

v1::JobStatus Job::status() const {
  const std::scoped_lock lock(mutex_);
  return status_;
}

std::optional<v1::JobStatus> Job::wait_for_change(uint64_t& seen) const {
  std::unique_lock lock(mutex_);
  if (!changed_.wait_for(lock, std::chrono::milliseconds(200), [&] { return version_ != seen; })) return {};
  seen = version_;
  return status_;
}

}  // namespace hone
