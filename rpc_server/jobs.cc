#include "rpc_server/jobs.h"

#include <spdlog/spdlog.h>

#include <cmath>
#include <thread>

#include "support/error.h"
#include "support/version.h"

namespace hone {
namespace {

using namespace std::chrono_literals;

void check_limits(const v1::JobRequest& request) {
  constexpr double kYear = 365 * 24 * 3600;
  for (const double seconds : {request.seconds(), request.wait_seconds()}) {
    if (std::isnan(seconds) || seconds < 0 || seconds > kYear)
      throw bad_input("a job's times must be from 0 to a year");
  }
  if (request.trials() < 0) throw bad_input("a job's trials cannot be negative");
}

void record_job(db::Log& log, const db::Job& record, const std::vector<TaskSummary>& summaries) {
  std::vector<db::Task> tasks;
  tasks.reserve(summaries.size());
  for (const TaskSummary& task : summaries)
    tasks.push_back({task.key, task.kind, task.shape, task.layout, task.flop, to_json(task.traits)});
  log.record_tasks(tasks);
  log.add_job(record);
}

// Watchers hear how it ended even if the log cannot be written.
void close_job(db::Log& log, db::Job record, const std::optional<Error>& error, Job& job) {
  const bool cancelled = error && error->fault() == Fault::interrupted;
  record.state = !error ? db::JobState::done : cancelled ? db::JobState::cancelled : db::JobState::failed;
  if (error && !cancelled) record.error = error->what();
  try {
    if (error) log.set_job_state(record.id, record.state, record.error);
    record = log.find_job(record.id).value_or(record);
  } catch (const Error& unlogged) {
    spdlog::error("job {}: {}", record.id, unlogged.what());
  }
  spdlog::info("job {} is {}{}", record.id, name_of(record.state),
               record.error.empty() ? "" : ": " + record.error);
  job.update([&](v1::JobStatus& status) { describe_job(record, status); });
}

}  // namespace

Wishes wishes_of(const v1::ModelRequest& model) { return {model.device(), model.target(), model.threads()}; }

db::Setting Jobs::await_device(const v1::JobRequest& request,
                               const std::function<bool()>& caller_has_left) const {
  const Deadline deadline = after(request.wait_seconds());
  while (true) {
    try {
      return choose_setting(wishes_of(request.model()), farm_.devices.devices());
    } catch (const Error&) {
      if (after(0s) > deadline || stopping_.stop_requested() || caller_has_left()) throw;
      std::this_thread::sleep_for(50ms);
    }
  }
}

std::string Jobs::submit(const v1::JobRequest& request, const std::function<bool()>& caller_has_left) {
  check_limits(request);
  StagedModel model = farm_.store.stage(request.model());
  db::Job record{.id = db::new_id(),
                 .model = model.file,
                 .options = canonical_json(parse_model_options(request.model().options())),
                 .name = library_name(request.model().name(), model.file),
                 .setting = await_device(request, caller_has_left),
                 .hone_version = version(),
                 .state = db::JobState::running};

  const double start = tuner::steady_seconds();
  const auto job = std::make_shared<Job>();
  const std::stop_callback stop_import(stopping(), [&] { job->stopper().request_stop(); });
  auto workers = std::make_unique<Workers>(farm_.worker_command, std::move(model), record.options,
                                           record.setting, job->stopper().get_token());
  record.model_hash = workers->model_hash();

  const std::scoped_lock lock(mutex_);
  if (stopping_.stop_requested() || caller_has_left()) throw Error(Fault::interrupted, "interrupted");
  forget_old_jobs();
  record_job(farm_.log, record, workers->tasks());
  job->update([&](v1::JobStatus& status) { describe_job(record, status); });
  spdlog::info("job {} tunes {} for {}", record.id, record.model, record.setting.device);
  auto work = [this, job, record, request, start, workers = std::move(workers)]() mutable {
    std::optional<Error> error;
    try {
      run_tuning(farm_, *workers, record, request, start, *job);
    } catch (const Error& thrown) {
      error = thrown;
    } catch (const std::exception& thrown) {
      error = failure(thrown.what());
    }
    workers.reset();
    close_job(farm_.log, record, error, *job);
  };
  entries_[record.id] = {job, std::async(std::launch::async, std::move(work))};
  return record.id;
}

// A job that has ended stays a while, for the notes that only its live status has.
void Jobs::forget_old_jobs() {
  for (auto& [id, entry] : entries_) {
    if (entry.thread.wait_for(0s) == std::future_status::ready)
      entry.keep_until = std::min(entry.keep_until, after(10min));
  }
  std::erase_if(entries_, [](const auto& entry) { return entry.second.keep_until < after(0s); });
}

std::shared_ptr<Job> Jobs::find(const std::string& id) const {
  const std::scoped_lock lock(mutex_);
  return entries_.contains(id) ? entries_.at(id).job : nullptr;
}

void Jobs::stop_all() {
  stopping_.request_stop();
  const std::scoped_lock lock(mutex_);
  for (auto& entry : entries_) entry.second.job->stopper().request_stop();
  for (auto& entry : entries_) entry.second.thread.wait();
}

}  // namespace hone
