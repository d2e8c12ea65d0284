#include "rpc_server/jobs/jobs.h"

#include <google/protobuf/util/json_util.h>
#include <malloc.h>
#include <spdlog/spdlog.h>

#include <cmath>

#include "rpc_server/jobs/device_choice.h"
#include "support/sleep.h"
#include "support/text.h"
#include "support/version.h"

namespace hone {
namespace {

using namespace std::chrono_literals;

void check_request(const v1::JobRequest& request) {
  constexpr size_t kLongestLabel = 200;
  for (const double seconds : {request.seconds(), request.wait_seconds()}) {
    if (std::isnan(seconds) || seconds < 0 || seconds > kLongestSeconds)
      throw bad_input("a job's times must be from 0 to a year");
  }
  if (request.trials() < 0) throw bad_input("a job's trials cannot be negative");
  if (request.priority() < -kHighestPriority || request.priority() > kHighestPriority)
    throw bad_input("a job's priority must be from -100 to 100");
  if (request.label().size() > kLongestLabel) throw bad_input("a job's label may have 200 bytes at most");
  if (!std::isfinite(request.max_regression()) || request.max_regression() < 0)
    throw bad_input("a job's limit on a regression cannot be negative");
  if (!is_plain_word(request.id()) || !is_plain_word(request.user()))
    throw bad_input(std::string("a job's id and user must each be ") + kPlainWord);
}

void stage_samples(Store& store, Work& work) {
  if (!work.request.has_calibration()) return;
  v1::ModelRequest files;
  *files.add_files() = work.request.calibration();
  work.samples.emplace(store.stage(files));
}

// Until a job's device is chosen, its model is imported with a stand-in setting, to find the model's faults.
db::Setting stand_in_setting(const Wishes& wishes) {
  db::Setting setting =
      choose_setting({.threads = wishes.threads},
                     {{.target = wishes.target.empty() ? "x86-64-v4+bf16" : wishes.target, .cores = 1}});
  setting.device = wishes.device;
  return setting;
}

}  // namespace

Jobs::Jobs(Farm& farm, bool durable) : farm_(farm), durable_(durable), admission_(farm.limits.running_jobs) {
  // Pin the mmap threshold. Otherwise glibc raises it until each malloc arena holds on to as much freed
  // memory as training a cost model takes.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  farm_.log.fail_abandoned_jobs();
  if (!durable_) return;
  for (const db::Job& record : farm_.log.adopt_jobs()) {
    try {
      resume(record);
    } catch (const std::exception& error) {
      Job unwatched;
      close(record, failure(std::string("it cannot be taken up again: ") + error.what()), unwatched);
    }
  }
}

void Jobs::resume(const db::Job& record) {
  v1::JobRequest request;
  if (!google::protobuf::util::JsonStringToMessage(record.request, &request).ok())
    throw failure("its request is not of this hone");
  if (record.setting.codegen_version != kCodegenVersion && record.trials > 0)
    throw failure("its trials are of another hone's code generator");
  const double wait = std::max(request.wait_seconds(), farm_.limits.patience_seconds);
  std::unique_ptr<Work> work(new Work{request, farm_.store.stage(request.model()), record, wait});
  stage_samples(farm_.store, *work);
  work->record.setting.codegen_version = kCodegenVersion;
  spdlog::info("job {} is taken up again, after {}", record.id, counted(record.trials, "trial"));
  const std::scoped_lock lock(mutex_);
  launch(std::move(work));
}

// Drops old entries, and throws if the queue is full. An ended job's entry is kept for ten minutes, because
// its notes are only in its live status, not in the log.
void Jobs::check_room() {
  int64_t unfinished = 0;
  for (auto& [id, entry] : entries_) {
    if (entry.thread.valid() && entry.thread.wait_for(0s) == std::future_status::ready) {
      entry.thread = {};  // Frees its stack.
      entry.keep_until = after(10min);
    }
    unfinished += entry.keep_until == kNoDeadline && !has_ended(entry.job->status()) ? 1 : 0;
  }
  std::erase_if(entries_, [](const auto& entry) { return entry.second.keep_until < after(0s); });
  if (unfinished >= farm_.limits.unfinished_jobs) {
    throw failure("the server's queue is full, at " + std::to_string(unfinished) +
                  " unfinished jobs (its --max-queue); try again later");
  }
}

std::string Jobs::submit(v1::JobRequest request, const std::stop_token& stop) {
  if (request.id().empty()) request.set_id(db::new_id());
  check_request(request);
  if (farm_.log.find_job(request.id())) return request.id();
  if (parse_model_options(request.model().options()).max_error.empty() == request.has_calibration())
    throw bad_input("--max-error and --calibration go together: the error is measured on those samples");
  std::unique_lock lock(mutex_);
  check_room();
  lock.unlock();

  const Wishes wishes = wishes_of(request.model());
  const std::optional<db::Setting> chosen = choose_on_farm(farm_, wishes, request.wait_seconds() > 0);
  std::unique_ptr<Work> work(new Work{request, farm_.store.stage(request.model())});
  stage_samples(farm_.store, *work);
  work->wait_seconds = request.wait_seconds() > 0 ? request.wait_seconds() : farm_.limits.patience_seconds;
  db::Job& record = work->record = {.id = request.id(),
                                    .model = work->model.file,
                                    .options = canonical_json(parse_model_options(request.model().options())),
                                    .name = library_name(request.model().name(), work->model.file),
                                    .setting = chosen ? *chosen : stand_in_setting(wishes),
                                    .hone_version = version(),
                                    .user = request.user(),
                                    .priority = request.priority(),
                                    .label = request.label()};
  if (request.has_max_regression()) record.max_regression = request.max_regression();
  if (durable_)
    ensure(google::protobuf::util::MessageToJsonString(request, &record.request).ok(), "a request prints");

  const double start = steady_seconds();
  {
    const std::stop_callback stop_import(stop, [&] { work->job->stopper().request_stop(); });
    const Workers& workers = work->workers.emplace(farm_.compilers, work->model, record.options,
                                                   record.setting, work->job->stopper().get_token());
    record.model_hash = workers.model_hash();
    record.size = workers.size();
    if (work->samples) work->workers->study({}, *work->samples);
  }
  record.spent_seconds =
      steady_seconds() - start - (work->workers ? work->workers->import_wait_seconds() : 0);
  if (!chosen) {
    record.setting.target.clear();
    work->workers.reset();
  }

  lock.lock();
  if (stop.stop_requested() || farm_.stopping.stop_requested()) throw interruption();
  if (entries_.contains(record.id)) return request.id();
  check_room();
  farm_.log.add_job(record);
  spdlog::info("job {} of {} tunes {}", record.id, record.user, record.model);
  launch(std::move(work));
  return request.id();
}

void Jobs::launch(std::unique_ptr<Work> work) {
  work->job->update([&](v1::JobStatus& status) { describe_job(work->record, status); });
  Entry entry{work->job};
  const std::string id = work->record.id;
  entry.thread = std::async(std::launch::async, [this, work = std::move(work)]() mutable {
    std::optional<Error> error;
    try {
      carry_out(farm_, admission_, *work);
    } catch (const Error& thrown) {
      error = thrown;
    } catch (const std::exception& thrown) {
      error = failure(thrown.what());
    }
    const db::Job record = work->record;
    const std::shared_ptr<Job> job = work->job;
    work.reset();
    close(record, error, *job);
    malloc_trim(0);
  });
  entries_[id] = std::move(entry);
}

// Ends the job. Its watchers are told the outcome even if the log cannot be written.
void Jobs::close(db::Job record, const std::optional<Error>& error, Job& job) {
  const bool stopped = error && job.stopper().stop_requested();
  record.state = !error                            ? db::JobState::done
                 : !stopped                        ? db::JobState::failed
                 : job.is_cancelled() || !durable_ ? db::JobState::cancelled
                                                   : db::JobState::queued;
  if (error && !stopped) record.error = error->what();
  if (record.state != db::JobState::queued) ++farm_.ended_jobs_by_state.at(static_cast<size_t>(record.state));
  spdlog::info("job {} is {}{}", record.id, name_of(record.state),
               record.error.empty() ? "" : ": " + record.error);
  const auto publish = [&] { job.update([&](v1::JobStatus& status) { describe_job(record, status); }); };
  for (bool first = true;; first = false) {
    try {
      if (error) farm_.log.set_job_state(record.id, record.state, record.error);
      record = farm_.log.require_job(record.id);
      return publish();
    } catch (const Error& unlogged) {
      if (first) spdlog::error("job {}: {}", record.id, unlogged.what());
      record.trials = job.status().trials();
      publish();
    }
    if (!sleep_for(1, farm_.stopping.get_token())) return;
  }
}

void Jobs::cancel(const std::string& id) {
  const db::JobState state = farm_.log.require_job(id).state;
  if (state != db::JobState::queued && state != db::JobState::running) return;
  const std::shared_ptr<Job> job = find(id);
  if (!job) throw bad_input("job " + id + " runs in another process that shares this log");
  job->cancel();
  // Wait until the job has ended: once the caller gets a reply, no server restart may resume the job.
  for (uint64_t seen = 0; !has_ended(job->status());) {
    if (farm_.stopping.stop_requested()) throw interruption();
    job->wait_for_change(seen);
  }
}

void Jobs::forget(const std::string& id, const db::Caller& caller) {
  farm_.log.forget_job(id, caller);
  farm_.store.remove_library(id);
  if (const std::shared_ptr<Job> job = find(id)) {
    const db::Job record = farm_.log.require_job(id);
    job->update([&](v1::JobStatus& status) { describe_job(record, status); });
  }
  spdlog::info("the plan of job {} is removed{}", id, caller.name.empty() ? "" : " by " + caller.name);
}

std::shared_ptr<Job> Jobs::find(const std::string& id) const {
  const std::scoped_lock lock(mutex_);
  return entries_.contains(id) ? entries_.at(id).job : nullptr;
}

std::map<std::string, v1::JobStatus> Jobs::statuses() const {
  const std::scoped_lock lock(mutex_);
  std::map<std::string, v1::JobStatus> all;
  for (const auto& [id, entry] : entries_) (all[id] = entry.job->status()).clear_tasks();
  return all;
}

void Jobs::stop_all() {
  farm_.stopping.request_stop();
  const std::scoped_lock lock(mutex_);
  for (auto& entry : entries_) entry.second.job->stopper().request_stop();
  for (auto& entry : entries_) {
    if (entry.second.thread.valid()) entry.second.thread.wait();
  }
}

}  // namespace hone
