#include "rpc_server/jobs/tuning_run.h"

#include <algorithm>
#include <cmath>

#include "rpc_server/devices/delivery.h"
#include "rpc_server/jobs/logged_history.h"
#include "support/error.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

// The last build writes more files than the first, and then two libraries are sent and timed.
constexpr double kReserveInBuilds = 1.6;
constexpr double kReserveSeconds = 1.5;

// Whole models that differ by less than this are timed as equal, and the tasks' own timings decide.
constexpr double kNoise = 1.01;

// The log keeps the estimate whenever it has changed by this part.
constexpr double kMilestoneStep = 0.002;

void describe(const tuner::Progress& progress, v1::JobStatus& status) {
  status.set_activity(progress.phase == tuner::Phase::defaults ? "timing the defaults"
                      : progress.phase == tuner::Phase::search ? "searching"
                                                               : "running the finalists off");
  status.set_failures(progress.failures);
  status.set_estimated_cost(progress.estimated_cost);
  status.set_estimated_default_cost(progress.default_cost);

  if (progress.seconds_left) status.set_seconds_left(*progress.seconds_left);
  status.clear_tasks();
  for (const tuner::TaskProgress& task : progress.tasks) {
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

std::optional<double> known(double cost) { return cost > 0 ? std::optional(cost) : std::nullopt; }

class TuningRun : tuner::Measurer {
 public:
  TuningRun(Farm& farm, Workers& workers, DevicePool::Claim& claim, const db::Job& record,
            const v1::JobRequest& request, Job& job)
      : farm_(farm),
        workers_(workers),
        claim_(claim),
        record_(record),
        request_(request),
        job_(job),
        stop_(job.stopper().get_token()),
        start_(steady_seconds() - record.spent_seconds),
        info_{record.name, record.model_hash, record.setting.device},
        scratch_(farm.store.scratch()) {}

  void run() {
    // Built first, to learn how much of the time the last build needs.
    set_activity("building the default library");
    const double before = clock();
    workers_.write_library({}, info_, default_library(), true);
    const tuner::Outcome outcome = search(kReserveInBuilds * (clock() - before) + kReserveSeconds);
    if (outcome.ending == tuner::Ending::stopped) throw interruption();
    const std::vector<tuner::TaskProgress>& tasks = outcome.progress.tasks;
    if (!tasks.empty() && std::ranges::none_of(tasks, &std::string::empty, &tuner::TaskProgress::refusal))
      throw failure("no task can be measured, though `hone build` gives the defaults. " + tasks[0].key +
                    ": " + tasks[0].refusal);
    ship(outcome);
  }

 private:
  // It stands still while the job waits for a device.
  double clock() const { return steady_seconds() - start_ - claim_.waited_seconds(); }
  fs::path default_library() const { return scratch_.path() / "default.so"; }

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

  tuner::Outcome search(double reserve_seconds) {
    tuner::Options options{.reserve_seconds = reserve_seconds,
                           .seed = request_.seed(),
                           .clock = [this] { return clock(); },
                           .stop = stop_,
                           .on_progress = [this](const tuner::Progress& progress) { publish(progress); },
                           .model = farm_.cost_models.of(record_.setting)};
    if (request_.seconds() > 0) options.seconds = request_.seconds() - clock();
    options.longest_seconds -= record_.spent_seconds;
    if (request_.trials() > 0) options.trials = std::max<int64_t>(request_.trials() - record_.trials, 0);
    return tuner::tune(workers_.tasks(), workers_, *this, history_, options);
  }

  void publish(const tuner::Progress& progress) {
    const bool has_moved =
        std::abs(progress.estimated_cost - milestone_cost_) > kMilestoneStep * milestone_cost_;
    if (progress.phase != tuner::Phase::defaults && progress.estimated_cost > 0 &&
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

  // Each task's first batch is alone, so none is built twice.
  std::string workload_of(const std::string& task_key) {
    std::unique_lock lock(mutex_);
    if (const auto known = workloads_.find(task_key); known != workloads_.end()) return known->second;
    lock.unlock();
    std::string workload = workers_.build_workload(task_key);
    lock.lock();
    return workloads_[task_key] = std::move(workload);
  }

  tuner::Measured send(Order order, const std::string& task_key) {
    order.measure.set_workload(workload_of(task_key));
    order.measure.set_threads(static_cast<int32_t>(record_.setting.threads));
    return deliver(claim_, order, stop_);
  }

  int64_t width() const override { return claim_.width(); }

  tuner::Measured measure(const TaskSummary& task, std::span<const std::string> objects,
                          Effort effort) override {
    Order order{.least_flop = static_cast<double>(task.least_flop)};
    order.measure.set_run_off(effort == Effort::run_off);
    order.measure.mutable_candidates()->Add(objects.begin(), objects.end());
    std::unique_lock lock(mutex_);
    const size_t first = std::hash<std::string>()(objects[0]);
    order.first_has_passed = passed_.contains(first);
    lock.unlock();
    tuner::Measured measured = send(std::move(order), task.key);
    lock.lock();
    for (size_t i = 0; i < measured.verdicts.size(); ++i) {
      if (measured.verdicts[i].status == TrialStatus::ok)
        passed_.insert(std::hash<std::string>()(objects[i]));
    }
    if (!measured.refusal.empty()) note(task.key + " cannot be tuned: " + measured.refusal);
    return measured;
  }

  fs::path build_library(const Plan& plan, const char* folder_name) {
    const fs::path folder = scratch_.path() / folder_name;
    fs::create_directory(folder);
    outlines_ = workers_.write_library(plan, info_, folder);
    return folder;
  }

  // The default library's verdict, and the tuned one's.
  tuner::Measured time_libraries(const fs::path& tuned, const tuner::Progress& progress) {
    Order order;
    order.add_library("default.so", default_library(), info_.name);
    order.add_library("tuned.so",
                      tuned / kernels_file(info_.name, parse_target(record_.setting.target).is_hexagon()),
                      info_.name);
    tuner::Measured measured = send(std::move(order), "");
    if (measured.refusal.empty() && measured.verdicts[0].status == TrialStatus::ok) return measured;
    note("the whole model cannot be timed, so its costs are sums over its tasks: " +
         (measured.refusal.empty() ? measured.verdicts[0].detail : measured.refusal));
    return {{{.cost = progress.default_cost}, {.cost = progress.estimated_cost}}};
  }

  // The defaults, except that one which failed its check gives way to its task's winner.
  Plan sound_defaults(const tuner::Outcome& outcome) {
    Plan plan;
    bool mended = false;
    for (const TaskSummary& task : workers_.tasks()) {
      const std::string& fault = outcome.progress.tasks[plan.size()].default_fault;
      const PlanEntry& best = outcome.plan.at(task.key);
      if (!fault.empty() && best.schedule == task.default_schedule) {
        throw failure("no schedule of " + task.key + " (" + task.shape +
                      ") has passed its check. Its default: " + fault);
      }
      plan[task.key] = {fault.empty() ? task.default_schedule : best.schedule, best.source};
      mended = mended || !fault.empty();
    }
    if (mended) workers_.write_library(plan, info_, default_library(), true);
    return plan;
  }

  void ship(const tuner::Outcome& outcome) {
    const Plan defaults = sound_defaults(outcome);
    set_activity("building the tuned library");
    Plan plan = outcome.plan;
    fs::path library = build_library(plan, "tuned");
    set_activity("timing the whole model");
    const std::vector<Verdict> verdicts = time_libraries(library, outcome.progress).verdicts;
    const Verdict& plain = verdicts[0];
    const Verdict& tuned = verdicts[1];

    const bool changed = std::ranges::any_of(workers_.tasks(), [&](const TaskSummary& task) {
      return plan[task.key].schedule != defaults.at(task.key).schedule;
    });
    const bool right = tuned.status == TrialStatus::ok;
    const bool keeps_tuned = right && (!changed || tuned.cost < kNoise * plain.cost);
    if (!keeps_tuned) {
      note(right ? "the default schedules are faster in the whole model, so the library has those"
                 : "the tuned model differs from the default one (" + tuned.detail +
                       "), so the library has the default schedules");
      plan = defaults;
      library = build_library(plan, "default");
    }

    std::vector<db::PlanKernel> kernels;
    for (const TaskSummary& task : workers_.tasks()) {
      const tuner::TaskProgress& costs = outcome.progress.tasks[kernels.size()];
      const PlanEntry& entry = plan[task.key];
      kernels.push_back({task.key, task.nodes, task.count, to_json(entry.schedule), entry.source,
                         keeps_tuned ? costs.best_cost : costs.default_cost, costs.default_cost,
                         costs.least_cost, outlines_[task.key]});
    }
    set_activity("done");
    farm_.store.keep_library(record_.id, library);
    farm_.log.finish_job(record_.id, kernels, known(plain.cost),
                         known(keeps_tuned && changed ? tuned.cost : plain.cost));
  }

  Farm& farm_;
  Workers& workers_;
  DevicePool::Claim& claim_;
  const db::Job& record_;
  const v1::JobRequest& request_;
  Job& job_;
  std::stop_token stop_;
  double start_;
  double logged_seconds_ = 0;
  LibraryInfo info_;
  TemporaryFolder scratch_;
  std::mutex mutex_;
  std::map<std::string, std::string> workloads_;
  std::map<std::string, std::string> outlines_;  // Of the last library.
  double milestone_cost_ = 0;
  std::set<size_t> passed_;  // Hashes of code.
  LoggedHistory history_{farm_, record_};
};

}  // namespace

void run_tuning(Farm& farm, Workers& workers, DevicePool::Claim& claim, const db::Job& record,
                const v1::JobRequest& request, Job& job) {
  TuningRun(farm, workers, claim, record, request, job).run();
}

}  // namespace hone
