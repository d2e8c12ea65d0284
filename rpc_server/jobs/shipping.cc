// Each kernel has been checked and timed alone. Here the whole tuned model runs beside the default one:
//
// - If their outputs differ, the winners leave the log, and the changed tasks are halved. One that fails
// alone
//   is logged as failed. A set that cannot be narrowed to one only takes its defaults. The rest is tried
//   again, and its winners return if it passes.
// - If the defaults look faster, that contradicts the tasks' own timings, so it must be seen several times.
#include "rpc_server/jobs/shipping.h"

#include <algorithm>

#include "rpc_server/planning/faults.h"
#include "support/error.h"
#include "support/text.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

// Storing a library and sending it to its user take about this part of the time to build it.
constexpr double kHandoverInBuilds = 0.6;
constexpr double kSpareSeconds = 0.5;
// Of a job's time, the most that is held back for timing the libraries again.
constexpr double kRetimingShare = 0.05;

// As the tuned library's cost over the default's. Up to the first, the two count as equal, and the tasks' own
// timings decide. Below the second, one timing is enough.
constexpr double kNoise = 1.01;
constexpr double kClearGain = 0.95;
// The timings that each side needs to win.
constexpr int kWinsOfTuned = 2;
constexpr int kWinsOfDefaults = 3;

// After so many guilty sets of schedules, all the changed tasks take their defaults.
constexpr int kMostNarrowings = 3;

std::optional<double> known(double cost) { return cost > 0 ? std::optional(cost) : std::nullopt; }

bool has_passed(const tuner::Measured& measured, size_t library) {
  return measured.refusal.empty() && measured.verdicts[library].status == TrialStatus::ok;
}

std::string fault_of_default(const tuner::Measured& measured) {
  return measured.refusal.empty() ? measured.verdicts[0].detail : measured.refusal;
}

}  // namespace

Shipping::Shipping(Farm& farm, Workers& workers, const db::Job& record, std::optional<double> deadline,
                   JobControls job)
    : farm_(farm),
      workers_(workers),
      record_(record),
      deadline_(deadline),
      job_(std::move(job)),
      info_{record.name, record.model_hash, record.setting.device},
      scratch_(farm.store.scratch()) {}

Shipping::Library Shipping::build(const Plan& plan, const char* folder_name) {
  const fs::path folder = scratch_.path() / folder_name;
  fs::remove_all(folder);
  fs::create_directory(folder);
  const double before = job_.clock();
  Library library{plan, folder, workers_.write_library(plan, info_, folder)};
  build_seconds_ = job_.clock() - before;
  return library;
}

tuner::Measured Shipping::measure(const Library* rival) {
  const std::string file = kernels_file(info_.name, parse_target(record_.setting.target).is_hexagon());
  Order order;
  order.add_library("default.so", default_.folder / file, info_.name);
  if (rival != nullptr) order.add_library("tuned.so", rival->folder / file, info_.name);
  const double before = job_.clock();
  tuner::Measured measured = job_.measure_model(std::move(order));
  pair_seconds_ = (job_.clock() - before) * (rival != nullptr ? 1 : 2);
  return measured;
}

bool Shipping::has_time_for(double seconds) const {
  return !deadline_ || job_.clock() + seconds + kHandoverInBuilds * build_seconds_ < *deadline_;
}

double Shipping::prepare() {
  job_.set_activity("building the default library");
  Plan plan;
  for (const TaskSummary& task : workers_.tasks()) plan[task.key] = {task.default_schedule, "default"};
  default_ = build(plan, "default");
  if (!deadline_) return 0;
  job_.set_activity("timing the default library");
  default_timing_ = measure(nullptr);
  return build_seconds_ + pair_seconds_ + handover_seconds() +
         std::min((kWinsOfDefaults - 1) * pair_seconds_, kRetimingShare * *deadline_);
}

double Shipping::handover_seconds() const { return kHandoverInBuilds * build_seconds_ + kSpareSeconds; }

// A default that failed its check gives way to its task's winner.
void Shipping::mend_defaults(const tuner::Outcome& outcome) {
  Plan plan = default_.plan;
  for (const TaskSummary& task : workers_.tasks()) {
    const std::map<Schedule, Verdict> failed = failed_schedules(farm_.log, task, record_.setting);
    if (!failed.contains(task.default_schedule)) continue;
    plan[task.key] = outcome.plan.at(task.key);
    if (failed.contains(plan[task.key].schedule)) {
      throw failure("no schedule of " + task.key + " (" + task.shape +
                    ") has passed its check. Its default: " + failed.at(task.default_schedule).detail);
    }
  }
  if (changed_tasks(plan).empty()) return;
  default_ = build(plan, "default");
  default_timing_.reset();
}

Shipping::Tasks Shipping::changed_tasks(const Plan& plan) const {
  Tasks changed;
  for (const TaskSummary& task : workers_.tasks()) {
    if (plan.at(task.key).schedule != default_.plan.at(task.key).schedule) changed.push_back(&task);
  }
  return changed;
}

bool Shipping::default_runs_alone() {
  if (!default_timing_) default_timing_ = measure(nullptr);
  return has_passed(*default_timing_, 0);
}

bool Shipping::is_timed(const tuner::Measured& measured) const {
  if (has_passed(measured, 0)) return true;
  job_.note("the whole model cannot be timed, so its costs are sums over its tasks: " +
            fault_of_default(measured));
  return false;
}

Shipping::Contest Shipping::compare(const Library& tuned) {
  const auto ratio = [](const tuner::Measured& pair) {
    return pair.verdicts[1].cost / pair.verdicts[0].cost;
  };
  const bool is_exact = record_.unit != "ns";  // An emulator's count.
  std::vector<tuner::Measured> timings;
  int wins = 0;
  int losses = 0;
  do {
    const tuner::Measured& measured = timings.emplace_back(measure(&tuned));
    if (!has_passed(measured, 0) || !has_passed(measured, 1)) return {measured};
    if (is_exact || (timings.size() == 1 && ratio(measured) < kClearGain))
      return {measured, ratio(measured) > kNoise};
    ++(ratio(measured) > kNoise ? losses : wins);
  } while (wins < kWinsOfTuned && losses < kWinsOfDefaults && has_time_for(pair_seconds_));
  std::ranges::sort(timings, {}, ratio);
  return {timings[(timings.size() - 1) / 2], losses > std::max(wins, 1)};
}

Shipping::Suspects Shipping::narrow_down(Suspects suspects, const Plan& plan) {
  const auto narrow_to = [&](Tasks tasks) {
    if (!has_time_for(build_seconds_ + pair_seconds_)) return false;
    Plan part = default_.plan;
    for (const TaskSummary* task : tasks) part[task->key] = plan.at(task->key);
    const Library library = build(part, "suspect");
    tuner::Measured measured = measure(&library);
    if (!has_passed(measured, 0) || has_passed(measured, 1)) return false;
    suspects = {std::move(tasks), std::move(measured)};
    return true;
  };
  while (suspects.tasks.size() > 1) {
    const Tasks all = suspects.tasks;
    const auto middle = all.begin() + std::ssize(all) / 2;
    if (!narrow_to({all.begin(), middle}) && !narrow_to({middle, all.end()})) break;
  }
  return suspects;
}

void Shipping::drop(const Suspects& suspects, Plan& plan) {
  const Verdict& found = suspects.failure.verdicts[1];
  const bool is_proven = suspects.tasks.size() == 1;
  std::vector<std::string> keys;
  for (const TaskSummary* task : suspects.tasks) {
    if (is_proven) {
      farm_.log.record_trial({db::new_id(),
                              record_.id,
                              task->key,
                              suspects.failure.agent,
                              to_json(plan[task->key].schedule),
                              "",
                              {found.status, std::string(db::kInWholeModel) + found.detail}});
      ++farm_.trials_by_status.at(static_cast<size_t>(found.status));
    }
    plan[task->key] = default_.plan.at(task->key);
    keys.push_back(task->key);
  }
  job_.note("the tuned model differs from the default one (" + found.detail + "), so " + list_in_words(keys) +
            (is_proven ? " takes its default, and its schedule is logged as failed"
                       : " take their defaults; no one of them was shown to fail alone"));
}

void Shipping::withdraw_winners(const Plan& plan) {
  for (const TaskSummary* task : changed_tasks(plan)) {
    const std::optional<db::Winner> winner = farm_.log.find_winner(task->key, record_.setting);
    const auto job =
        farm_.log.withdraw_winner(task->key, to_json(plan.at(task->key).schedule), record_.setting);
    if (winner && job) withdrawn_[task->key] = {*job, *winner};
  }
}

void Shipping::restore_winners(const Plan& plan) {
  for (const TaskSummary* task : changed_tasks(plan)) {
    if (const auto entry = withdrawn_.find(task->key); entry != withdrawn_.end())
      farm_.log.record_winner(entry->second.first, entry->second.second);
  }
}

void Shipping::ship(const tuner::Outcome& outcome) {
  mend_defaults(outcome);
  Plan plan = outcome.plan;
  if (outcome.has_used_reserve && !has_time_for(build_seconds_ + pair_seconds_)) {
    job_.note(
        "--time is too short to build and check a second library of this model, so this one has the "
        "defaults; "
        "the next `hone tune` takes up what the search found");
    plan = default_.plan;
  }
  // Another job may have failed one of these since this job tried it.
  for (const TaskSummary* task : changed_tasks(plan)) {
    if (failed_schedules(farm_.log, *task, record_.setting).contains(plan[task->key].schedule))
      plan[task->key] = default_.plan.at(task->key);
  }
  for (int failures = 0; !changed_tasks(plan).empty(); ++failures) {
    if (failures > 0 && !has_time_for(build_seconds_ + pair_seconds_)) {
      job_.note("there is no time to check the other schedules again, so the library has the defaults");
      plan = default_.plan;
      break;
    }
    job_.set_activity("building the tuned library");
    const Library tuned = build(plan, "tuned");
    job_.set_activity("timing the whole model");
    const Contest contest = compare(tuned);
    const tuner::Measured& measured = contest.measured;
    if (has_passed(measured, 0)) default_timing_ = measured;
    if (has_passed(measured, 0) && has_passed(measured, 1)) {
      restore_winners(plan);
      if (!contest.defaults_win)
        return finish(tuned, {measured.verdicts[0].cost, measured.verdicts[1].cost}, outcome);
      job_.note("the default schedules are faster in the whole model, so the library has those");
      plan = default_.plan;
      break;
    }
    // This comes first, so that a job that is stopped from here on leaves no build the failed combination.
    withdraw_winners(plan);
    if (!has_passed(measured, 0)) {
      if (!default_runs_alone() && !is_timed(measured)) {
        restore_winners(plan);
        return finish(tuned, {outcome.progress.default_cost, outcome.progress.estimated_cost}, outcome);
      }
      job_.note("the default library runs alone, but not beside the tuned one (" +
                fault_of_default(measured) + "), so the library has the default schedules");
      plan = default_.plan;
    } else if (measured.verdicts[1].status != TrialStatus::wrong_result &&
               !has_passed(measure(&default_), 1)) {
      // A device that lacks the memory for two libraries is not the schedules' fault.
      job_.note("the device cannot run two libraries side by side (" + measured.verdicts[1].detail +
                "), so the library has the default schedules");
      restore_winners(plan);
      plan = default_.plan;
    } else {
      job_.set_activity("finding the schedules that fail in the whole model");
      const Suspects changed{changed_tasks(plan), measured};
      drop(failures < kMostNarrowings ? narrow_down(changed, plan) : changed, plan);
    }
  }
  ship_default_code(plan, outcome);
}

void Shipping::ship_default_code(const Plan& plan, const tuner::Outcome& outcome) {
  job_.set_activity("timing the whole model");
  if (!default_timing_) default_timing_ = measure(nullptr);
  const double cost =
      is_timed(*default_timing_) ? default_timing_->verdicts[0].cost : outcome.progress.default_cost;
  // The manifest inside a library says which defaults won a search.
  const bool is_same = std::ranges::all_of(
      plan, [&](const auto& entry) { return entry.second.source == default_.plan.at(entry.first).source; });
  finish(is_same ? default_ : build(plan, "tuned"), {cost, cost}, outcome);
}

void Shipping::finish(const Library& library, const Costs& costs, const tuner::Outcome& outcome) {
  std::vector<db::PlanKernel> kernels;
  for (const TaskSummary& task : workers_.tasks()) {
    const tuner::TaskProgress& progress = outcome.progress.tasks[kernels.size()];
    const PlanEntry& entry = library.plan.at(task.key);
    const bool is_best = entry.schedule == outcome.plan.at(task.key).schedule;
    const auto outline = library.outlines.find(task.key);
    kernels.push_back({task.key, task.nodes, task.count, to_json(entry.schedule), entry.source,
                       is_best ? progress.best_cost : progress.default_cost, progress.default_cost,
                       progress.least_cost, outline == library.outlines.end() ? "" : outline->second});
  }
  job_.set_activity("done");
  farm_.store.keep_library(record_.id, library.folder);
  farm_.log.finish_job(record_.id, kernels, known(costs.plain), known(costs.tuned));
}

}  // namespace hone
