#include "rpc_server/jobs/tuning_run.h"

#include <algorithm>
#include <cmath>
#include <thread>

#include "rpc_server/devices/delivery.h"
#include "rpc_server/jobs/candidate_source.h"
#include "rpc_server/jobs/logged_history.h"
#include "rpc_server/jobs/shipping.h"
#include "rpc_server/planning/plans.h"
#include "support/error.h"

namespace hone {
namespace {

// However short its time, a job's first measurements get this long.
constexpr double kLeastSearchSeconds = 3;

// A job with no --time chooses its precisions as one of this length would.
constexpr double kSecondsWithoutALimit = 300;

// A milestone is logged whenever the model's estimated cost has changed by this fraction.
constexpr double kMilestoneStep = 0.002;

// Until every task has been tried, which a short job may never reach, the sums cover only a part of the
// model.
bool estimates_whole_model(const tuner::Progress& progress) {
  return progress.phase != tuner::Phase::defaults &&
         std::ranges::all_of(progress.tasks, [](const tuner::TaskProgress& task) {
           return task.count == 0 || task.trials > 0 || task.best_cost;
         });
}

void describe(const tuner::Progress& progress, v1::JobStatus& status) {
  status.set_activity(progress.phase == tuner::Phase::defaults ? "timing the defaults"
                      : progress.phase == tuner::Phase::search ? "searching"
                                                               : "timing the best schedules again");
  status.set_failures(progress.failures);
  if (estimates_whole_model(progress)) {
    status.set_estimated_cost(progress.estimated_cost);
    status.set_estimated_default_cost(progress.default_cost);
  }

  if (progress.seconds_left) status.set_seconds_left(*progress.seconds_left);
  status.clear_tasks();
  for (const tuner::TaskProgress& task : progress.tasks) {
    if (task.count == 0) continue;
    v1::TaskStatus& row = *status.add_tasks();
    row.set_key(task.key);
    row.set_kind(task.kind);
    row.set_shape(task.shape);
    row.set_count(task.count);
    row.set_trials(task.trials);
    row.set_gflops(task.gflops);
    if (task.default_cost) row.set_default_cost(*task.default_cost);
    if (task.best_cost) row.set_best_cost(*task.best_cost);
  }
}

// The job's deadline, in seconds on its own clock. A job that is limited only by trials has none.
std::optional<double> deadline_of(const v1::JobRequest& request) {
  if (request.seconds() > 0) return request.seconds();
  return request.trials() > 0 ? std::nullopt : std::optional(tuner::Options().longest_seconds);
}

void record_tasks(db::Log& log, const db::Setting& setting, const std::vector<TaskSummary>& summaries) {
  std::vector<db::Task> tasks;
  tasks.reserve(summaries.size());
  for (const TaskSummary& task : summaries) {
    tasks.push_back({task.key, task.kind, task.shape, task.layout, task.flop, to_json(task.traits),
                     to_json(task.space.knobs()), task.bytes});
  }
  log.record_tasks(tasks, setting);
}

class TuningRun : tuner::Measurer {
 public:
  TuningRun(Farm& farm, Workers& workers, DevicePool::Claim& claim, const Work& work)
      : farm_(farm),
        workers_(workers),
        claim_(claim),
        record_(work.record),
        request_(work.request),
        samples_(work.samples),
        job_(*work.job),
        stop_(job_.stopper().get_token()),
        start_(steady_seconds() - record_.spent_seconds) {
    workers_.watch_lock([&claim](int64_t waiting, int64_t holding) { claim.count_builds(waiting, holding); });
  }
  TuningRun(const TuningRun&) = delete;
  TuningRun& operator=(const TuningRun&) = delete;
  ~TuningRun() override { workers_.watch_lock({}); }

  void run() {
    const JobControls controls{
        .measure_model = [this](Order order,
                                double noise) { return send(std::move(order), {"", noise}, stop_); },
        .clock = [this] { return clock(); },
        .set_activity = [this](const char* activity) { set_activity(activity); },
        .note = [this](const std::string& text) { note(text); }};
    std::optional<ErrorBudget> budget;
    if (samples_) {
      budget.emplace(workers_, record_, *samples_, controls)
          .choose(request_.seconds() > 0 ? request_.seconds() - clock() : kSecondsWithoutALimit);
    }
    record_tasks(farm_.log, record_.setting, workers_.tasks());
    Shipping shipping(farm_, workers_, record_, deadline_, controls, budget ? &*budget : nullptr);
    const double reserve_seconds = shipping.prepare();
    const tuner::Outcome outcome = search(reserve_seconds, shipping.handover_seconds());
    if (outcome.ending == tuner::Ending::stopped) throw interruption();
    std::vector<tuner::TaskProgress> tasks = outcome.progress.tasks;
    std::erase_if(tasks, [](const tuner::TaskProgress& task) { return task.count == 0; });
    if (!tasks.empty() && std::ranges::none_of(tasks, &std::string::empty, &tuner::TaskProgress::refusal))
      throw failure("no task can be measured, though `hone build` gives the defaults. " + tasks[0].key +
                    ": " + tasks[0].refusal);
    shipping.ship(outcome);
  }

 private:
  // The job's elapsed seconds, not counting its waits for a device or for a machine lock.
  double clock() const { return steady_seconds() - start_ - claim_.waited_seconds(); }

  void update(const std::function<void(v1::JobStatus&)>& change) {
    const double elapsed = clock();
    if (elapsed > logged_seconds_ + 1) farm_.log.record_time(record_.id, logged_seconds_ = elapsed);
    job_.update([&](v1::JobStatus& status) {
      change(status);
      status.set_elapsed_seconds(elapsed);
    });
  }

  void set_activity(const char* activity) {
    update([&](v1::JobStatus& status) { status.set_activity(activity); });
  }

  void note(const std::string& text) {
    job_.update([&](v1::JobStatus& status) { status.add_notes(text); });
  }

  tuner::Outcome search(double reserve_seconds, double least_reserve_seconds) {
    tuner::Options options{.reserve_seconds = reserve_seconds,
                           .least_reserve_seconds = least_reserve_seconds,
                           .costs_are_times = record_.unit == "ns",
                           .seed = request_.seed(),
                           .clock = [this] { return clock(); },
                           .stop = stop_,
                           .on_progress = [this](const tuner::Progress& progress) { publish(progress); },
                           .model = farm_.cost_models.of(record_.setting),
                           .regions = workers_.regions()};
    if (const auto earlier = farm_.log.find_plan(record_.model_hash, record_.options, record_.setting))
      options.incumbents = covers_of(*earlier, workers_.regions());
    if (request_.seconds() > 0) options.seconds = request_.seconds() - clock();
    options.longest_seconds -= clock();
    if (request_.trials() > 0) options.trials = std::max<int64_t>(request_.trials() - record_.trials, 0);
    // The tuner starts nothing that it expects to end late, but it cannot know how long a first timing takes.
    const std::stop_callback with_job(stop_, [this] { search_stopper_.request_stop(); });
    const std::jthread timer([this, earliest = clock() + kLeastSearchSeconds](const std::stop_token& ended) {
      while (deadline_ && sleep_for(0.1, ended)) {
        if (clock() > std::max(*deadline_, earliest)) search_stopper_.request_stop();
      }
    });
    CandidateSource candidates(farm_, workers_, claim_, record_.user, stop_);
    return tuner::tune(workers_.tasks(), candidates, *this, history_, options);
  }

  void publish(const tuner::Progress& progress) {
    const bool has_moved =
        std::abs(progress.estimated_cost - milestone_cost_) > kMilestoneStep * milestone_cost_;
    if (estimates_whole_model(progress) && progress.estimated_cost > 0 &&
        (has_moved || progress.phase == tuner::Phase::done)) {
      if (milestone_cost_ == 0 && record_.trials == 0 && progress.default_cost > 0)
        farm_.log.record_milestone(record_.id, {clock(), progress.default_cost});
      farm_.log.record_milestone(record_.id, {clock(), milestone_cost_ = progress.estimated_cost});
    }
    update([&](v1::JobStatus& status) {
      describe(progress, status);
      status.set_trials(record_.trials + progress.trials);
    });
  }

  // What is measured: a task's key, or "" for the whole model, and the tolerance for comparing outputs.
  using Subject = std::pair<std::string, double>;

  // Builds the subject's workload, and caches it. A task's first batch runs with no other batch of that task,
  // so no workload is built twice although the lock is released.
  std::string workload_of(const Subject& subject) {
    std::unique_lock lock(mutex_);
    if (const auto known = workloads_.find(subject); known != workloads_.end()) return known->second;
    lock.unlock();
    std::string workload = workers_.build_workload(subject.first, subject.second);
    lock.lock();
    return workloads_[subject] = std::move(workload);
  }

  tuner::Measured send(Order order, const Subject& subject, const std::stop_token& stop) {
    order.measure.set_workload(workload_of(subject));
    order.measure.set_threads(static_cast<int32_t>(record_.setting.threads));
    return deliver(claim_, order, stop);
  }

  int64_t width() const override { return claim_.width(farm_.compilers.cores() + farm_.builders.cores()); }

  tuner::Measured measure(const TaskSummary& task, std::span<const std::string> objects,
                          Effort effort) override {
    return measure(task, objects, effort, false);
  }
  tuner::Measured measure_drafts(const TaskSummary& task, std::span<const std::string> objects,
                                 Effort effort) override {
    return measure(task, objects, effort, true);
  }

  tuner::Measured measure(const TaskSummary& task, std::span<const std::string> objects, Effort effort,
                          bool has_drafts) {
    Order order{.least_flop = static_cast<double>(task.least_flop), .has_drafts = has_drafts};
    order.measure.set_run_off(effort == Effort::run_off);
    order.measure.mutable_candidates()->Add(objects.begin(), objects.end());
    std::unique_lock lock(mutex_);
    const size_t first = std::hash<std::string>()(objects[0]);
    order.first_has_passed = passed_.contains(first);
    lock.unlock();
    tuner::Measured measured;
    try {
      measured = send(std::move(order), {task.key, 0}, search_stopper_.get_token());
    } catch (const Error& error) {
      if (error.fault() != Fault::interrupted || stop_.stop_requested()) throw;
      note("the time ran out while " + task.key + " was measured");
    }
    lock.lock();
    for (size_t i = 0; i < measured.verdicts.size(); ++i) {
      if (measured.verdicts[i].status == TrialStatus::ok)
        passed_.insert(std::hash<std::string>()(objects[i]));
    }
    if (!measured.refusal.empty() && !has_drafts) note(task.key + " cannot be tuned: " + measured.refusal);
    return measured;
  }

  Farm& farm_;
  Workers& workers_;
  DevicePool::Claim& claim_;
  const db::Job& record_;
  const v1::JobRequest& request_;
  const std::optional<StagedModel>& samples_;
  Job& job_;
  std::stop_token stop_;
  double start_;
  double logged_seconds_ = 0;
  std::optional<double> deadline_ = deadline_of(request_);
  std::stop_source search_stopper_;  // Stops with the job, and at its deadline.
  std::mutex mutex_;
  std::map<Subject, std::string> workloads_;
  double milestone_cost_ = 0;
  std::set<size_t> passed_;  // Hashes of the objects that have passed their check.
  LoggedHistory history_{farm_, record_};
};

}  // namespace

void run_tuning(Farm& farm, Workers& workers, DevicePool::Claim& claim, const Work& work) {
  TuningRun(farm, workers, claim, work).run();
}

}  // namespace hone
