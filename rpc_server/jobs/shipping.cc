// The end of a job. Each kernel has been checked and timed alone. If there is time, the choices are timed
// again inside the whole model (settling). Then the whole tuned model runs beside the default one:
//
//   the outputs agree, and tuned is no slower   the tuned library ships
//   the default library is faster               it ships, but only after winning several timings, since this
//                                               contradicts the tasks' own timings
//   the outputs differ                          the winners leave the log, and the changes are bisected
//
// For example, tasks a, b, c and d have changed. The model fails with only c and d changed, passes with only
// c, and fails with only d. So d's schedule is logged as failed, and d takes its default. The rest is tried
// again, and its winners return to the log if it passes. A set that cannot be narrowed to one task takes its
// defaults, and nothing is logged as failed.
#include "rpc_server/jobs/shipping.h"

#include <algorithm>
#include <set>
#include <utility>

#include "rpc_server/planning/faults.h"
#include "support/display.h"
#include "support/error.h"
#include "support/text.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

// Storing a library and sending it to its user take about this fraction of the time to build it.
constexpr double kHandoverInBuilds = 0.6;
constexpr double kSpareSeconds = 0.5;
// The largest fraction of a job's time that is reserved for timing the two libraries again.
constexpr double kRetimingShare = 0.05;
// The largest fraction for settling, and the least time that settling's one timing is assumed to take.
constexpr double kSettlingShare = 0.1;
constexpr double kLeastPairSeconds = 1;

// Ratios of the tuned library's cost to the default's. Up to kNoise, the two count as equal, and the tasks'
// own timings decide. Below kClearGain, one timing is enough.
constexpr double kNoise = 1.01;
constexpr double kClearGain = 0.95;
// The timings that each side needs to win.
constexpr int kWinsOfTuned = 2;
constexpr int kWinsOfDefaults = 3;

// After this many bisections, a further failure gives all the changed tasks their defaults.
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
                   JobControls job, ErrorBudget* budget)
    : farm_(farm),
      workers_(workers),
      record_(record),
      deadline_(deadline),
      job_(std::move(job)),
      budget_(budget),
      info_{record.name, record.model_hash, record.setting.device},
      scratch_(workers.scratch()) {}

Shipping::Library Shipping::build(const Plan& plan, const char* folder_name) {
  const fs::path folder = scratch_.path() / folder_name;
  fs::remove_all(folder);
  fs::create_directory(folder);
  const double before = job_.clock();
  Library library{plan, folder, workers_.write_library(plan, info_, folder).outlines};
  build_seconds_ = job_.clock() - before;
  return library;
}

fs::path Shipping::kernels_of(const Library& library) const {
  return library.folder / kernels_file(info_.name, parse_target(record_.setting.target).is_hexagon());
}

// Under --max-error, the comparison of outputs is loosened. Two correct libraries round differently, each by
// about the error budget on real inputs, and by more on synthetic ones.
tuner::Measured Shipping::measure_model(Order order) const {
  constexpr double kBudgetsOfNoise = 5;
  return job_.measure_model(std::move(order), budget_ != nullptr ? kBudgetsOfNoise * budget_->limit() : 0);
}

bool Shipping::judge(Library& library) {
  if (budget_ == nullptr) return true;
  library.error = budget_->error_of(kernels_of(library));
  if (*library.error <= budget_->limit()) return true;
  job_.note(
      "the tuned library is over --max-error on the held-out samples, so the library has the default "
      "schedules");
  return false;
}

tuner::Measured Shipping::measure(const Library* rival) {
  Order order;
  order.add_library("default.so", kernels_of(default_), info_.name);
  if (rival != nullptr) order.add_library("tuned.so", kernels_of(*rival), info_.name);
  const double before = job_.clock();
  tuner::Measured measured = measure_model(std::move(order));
  pair_seconds_ = (job_.clock() - before) * (rival != nullptr ? 1 : 2);
  return measured;
}

bool Shipping::has_time_for(double seconds) const {
  return !deadline_ || job_.clock() + seconds + handover_seconds() - kSpareSeconds < *deadline_;
}

double Shipping::prepare() {
  job_.set_activity("building the default library");
  Plan plan;
  for (const TaskSummary& task : workers_.tasks())
    plan.schedules[task.key] = {task.default_schedule, "default"};
  default_ = build(plan, "default");
  if (!deadline_) return 0;
  job_.set_activity("timing the default library");
  default_timing_ = measure(nullptr);
  return build_seconds_ + pair_seconds_ + handover_seconds() + settling_seconds().value_or(0) +
         std::min((kWinsOfDefaults - 1) * pair_seconds_, kRetimingShare * *deadline_);
}

double Shipping::handover_seconds() const {
  return kHandoverInBuilds * build_seconds_ + kSpareSeconds +
         (budget_ != nullptr ? budget_->closing_seconds() : 0);
}

std::optional<double> Shipping::settling_seconds() const {
  const double seconds = 2 * build_seconds_ + std::max(pair_seconds_, kLeastPairSeconds);
  // Settling is skipped on an emulator, whose counts are the same inside a model, and on a GPU, whose kernels
  // overlap unless each is waited for.
  if (record_.unit != "ns" || parse_target(record_.setting.target).is_gpu()) return {};
  return seconds <= kSettlingShare * deadline_.value_or(job_.clock()) ? std::optional(seconds) : std::nullopt;
}

void Shipping::settle(const tuner::Outcome& outcome, Plan& plan) {
  const std::optional<double> seconds = settling_seconds();
  if (!seconds || !has_time_for(*seconds + build_seconds_ + pair_seconds_)) return;
  const Plan challenger = challenger_to(outcome, workers_.tasks());
  if (challenger == plan) return;
  job_.set_activity("timing the choices in the whole model");
  Order order;
  std::vector<std::vector<std::string>> steps;
  for (const Plan* rival : {&std::as_const(plan), &challenger}) {
    const std::string file = "rival" + std::to_string(steps.size()) + ".so";
    steps.push_back(workers_.write_library(*rival, info_, scratch_.path() / file, true).steps);
    order.add_library(file, scratch_.path() / file, info_.name, std::ssize(steps.back()));
  }
  const tuner::Measured measured = measure_model(std::move(order));
  for (const char* file : {"rival0.so", "rival1.so"}) fs::remove(scratch_.path() / file);
  if (!has_passed(measured, 0) || !has_passed(measured, 1)) return;
  settlement_ = settle_plans(
      workers_.regions(), plan, costs_by_task(steps[0], measured.verdicts[0].step_costs), challenger,
      costs_by_task(steps[1], measured.verdicts[1].step_costs), gains_of(outcome.progress));
  plan = settlement_.plan;
}

bool Shipping::has_failed(const TaskSummary& task, const Plan& plan) const {
  return failed_schedules(farm_.log, task, record_.setting).contains(plan.schedules.at(task.key).schedule);
}

void Shipping::avoid(const TaskSummary& task, Plan& plan, const Plan& other) const {
  for (const Region& region : workers_.regions()) {
    if (std::ranges::count(tasks_of(region, cover_in(plan.covers, region)), task.key) > 0)
      plan.covers[region.key] = to_string(region, cover_in(other.covers, region));
  }
}

// Repairs the default library. A default schedule that failed its check is replaced by its task's winner, or
// if there is none, by the tuned cover of its region.
void Shipping::mend_defaults(const tuner::Outcome& outcome) {
  Plan plan = default_.plan;
  for (const TaskSummary* task : used_tasks(plan)) {
    if (has_failed(*task, plan) && has_failed(*task, outcome.plan)) avoid(*task, plan, outcome.plan);
  }
  for (const TaskSummary* task : used_tasks(plan)) {
    if (!has_failed(*task, plan)) continue;
    if (has_failed(*task, outcome.plan)) {
      throw failure("no schedule of " + task->key + " (" + task->shape +
                    ") has passed its check. Its default: " +
                    farm_.log.fault_of(task->key, to_json(task->default_schedule), record_.setting));
    }
    plan.schedules[task->key] = outcome.plan.schedules.at(task->key);
  }
  if (changes_in(plan).empty()) return;
  default_ = build(plan, "default");
  default_timing_.reset();
}

Shipping::Tasks Shipping::used_tasks(const Plan& plan) const {
  Tasks tasks;
  for (const TaskUse& use : task_uses(workers_.regions(), plan.covers))
    tasks.push_back(&workers_.task(use.task));
  return tasks;
}

Shipping::Tasks Shipping::changed_tasks(const Plan& plan) const {
  Tasks changed = used_tasks(plan);
  std::erase_if(changed, [&](const TaskSummary* task) {
    return plan.schedules.at(task->key).schedule == default_.plan.schedules.at(task->key).schedule;
  });
  return changed;
}

Shipping::Changes Shipping::changes_in(const Plan& plan) const {
  Changes changes;
  const Tasks in_default = used_tasks(default_.plan);
  for (const TaskSummary* task : changed_tasks(plan)) {
    if (std::ranges::count(in_default, task) > 0) changes.push_back(task->key);
  }
  for (const Region& region : workers_.regions()) {
    if (cover_in(plan.covers, region) != cover_in(default_.plan.covers, region))
      changes.push_back(region.key);
  }
  return changes;
}

Shipping::Tasks Shipping::tasks_of_change(const std::string& change, const Plan& plan) const {
  const auto region = std::ranges::find(workers_.regions(), change, &Region::key);
  if (region == workers_.regions().end()) return {&workers_.task(change)};
  std::set<const TaskSummary*> tasks;
  for (const std::string& key : tasks_of(*region, cover_in(plan.covers, *region)))
    tasks.insert(&workers_.task(key));
  for (const TaskSummary* task : used_tasks(default_.plan)) tasks.erase(task);
  return {tasks.begin(), tasks.end()};
}

void Shipping::copy_change(const std::string& change, const Plan& source, Plan& plan) const {
  for (const TaskSummary* task : tasks_of_change(change, source))
    plan.schedules[task->key] = source.schedules.at(task->key);
  plan.covers.erase(change);
  if (source.covers.contains(change)) plan.covers[change] = source.covers.at(change);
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

Shipping::Contest Shipping::compare(const Library& tuned, const tuner::Progress& progress) {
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
    ++(ratio(measured) > kNoise + excused_loss(progress, measured.verdicts[0].cost) ? losses : wins);
  } while (wins < kWinsOfTuned && losses < kWinsOfDefaults && has_time_for(pair_seconds_));
  std::ranges::sort(timings, {}, ratio);
  return {timings[(timings.size() - 1) / 2], losses > std::max(wins, 1)};
}

Shipping::Suspects Shipping::narrow_down(Suspects suspects, const Plan& plan) {
  const auto narrow_to = [&](Changes changes) {
    if (!has_time_for(build_seconds_ + pair_seconds_)) return false;
    Plan part = default_.plan;
    for (const std::string& change : changes) copy_change(change, plan, part);
    const Library library = build(part, "suspect");
    tuner::Measured measured = measure(&library);
    if (!has_passed(measured, 0) || has_passed(measured, 1)) return false;
    suspects = {std::move(changes), std::move(measured)};
    return true;
  };
  while (suspects.changes.size() > 1) {
    const Changes all = suspects.changes;
    const auto middle = all.begin() + std::ssize(all) / 2;
    if (!narrow_to({all.begin(), middle}) && !narrow_to({middle, all.end()})) break;
  }
  return suspects;
}

void Shipping::drop(const Suspects& suspects, Plan& plan) {
  const Verdict& found = suspects.failure.verdicts[1];
  const Tasks tasks = tasks_of_change(suspects.changes[0], plan);
  const bool is_proven = suspects.changes.size() == 1 && tasks.size() == 1;
  if (is_proven) {
    farm_.log.record_trial({db::new_id(),
                            record_.id,
                            tasks[0]->key,
                            suspects.failure.agent,
                            to_json(plan.schedules.at(tasks[0]->key).schedule),
                            "",
                            {found.status, std::string(db::kInWholeModel) + found.detail}});
    ++farm_.trials_by_status.at(static_cast<size_t>(found.status));
  }
  for (const std::string& change : suspects.changes) copy_change(change, default_.plan, plan);
  job_.note("the tuned model differs from the default one (" + found.detail + "), so " +
            list_in_words(suspects.changes) +
            (is_proven ? " takes its default, and its schedule is logged as failed"
                       : " take their defaults; no one task was shown to fail alone"));
}

void Shipping::withdraw_winners(const Plan& plan) {
  for (const TaskSummary* task : changed_tasks(plan)) {
    const std::optional<db::Winner> winner = farm_.log.find_winner(task->key, record_.setting);
    const auto job =
        farm_.log.withdraw_winner(task->key, to_json(plan.schedules.at(task->key).schedule), record_.setting);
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
  } else {
    settle(outcome, plan);
  }
  // Another job may have logged one of the plan's schedules as failed since this job tried it.
  for (const TaskSummary& task : workers_.tasks()) {
    if (!has_failed(task, plan)) continue;
    plan.schedules[task.key] = default_.plan.schedules.at(task.key);
    if (has_failed(task, plan)) avoid(task, plan, default_.plan);
  }
  for (int failures = 0; !changes_in(plan).empty(); ++failures) {
    if (failures > 0 && !has_time_for(build_seconds_ + pair_seconds_)) {
      job_.note("there is no time to check the other schedules again, so the library has the defaults");
      plan = default_.plan;
      break;
    }
    job_.set_activity("building the tuned library");
    Library tuned = build(plan, "tuned");
    job_.set_activity("timing the whole model");
    const Contest contest = compare(tuned, outcome.progress);
    const tuner::Measured& measured = contest.measured;
    if (has_passed(measured, 0)) default_timing_ = measured;
    if (has_passed(measured, 0) && has_passed(measured, 1)) {
      restore_winners(plan);
      if (!contest.defaults_win && measured.verdicts[1].cost > kNoise * measured.verdicts[0].cost) {
        job_.note(
            "the tuned library lost its last timing, but the machine was too busy or the time too short "
            "for that to outweigh its kernels' own timings");
      }
      if (!contest.defaults_win && judge(tuned))
        return finish(tuned, {measured.verdicts[0].cost, measured.verdicts[1].cost}, outcome);
      if (contest.defaults_win)
        job_.note("the default schedules are faster in the whole model, so the library has those");
      plan = default_.plan;
      break;
    }
    // The winners are withdrawn first, so that if the job stops now, no later build uses the failed
    // combination.
    withdraw_winners(plan);
    if (!has_passed(measured, 0)) {
      if (default_runs_alone()) {
        job_.note("the default library runs alone, but not beside the tuned one (" +
                  fault_of_default(measured) + "), so the library has the default schedules");
      } else {
        restore_winners(plan);
        if (judge(tuned) && !is_timed(measured))
          return finish(tuned, {outcome.progress.default_cost, outcome.progress.estimated_cost}, outcome);
      }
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
      const Suspects changed{changes_in(plan), measured};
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
  // The code is the default library's, but it is built again if its manifest must say that a default won a
  // search.
  const bool is_same = std::ranges::all_of(used_tasks(plan), [&](const TaskSummary* task) {
    return plan.schedules.at(task->key).source == default_.plan.schedules.at(task->key).source;
  });
  finish(is_same ? default_ : build(plan, "tuned"), {cost, cost}, outcome);
}

std::vector<db::PlanCover> Shipping::covers_to_log(const Plan& plan, const tuner::Ratings& ratings) const {
  std::vector<db::PlanCover> covers;
  for (const Region& region : workers_.regions()) {
    if (!region.has_choice()) continue;
    const std::string chosen = to_string(region, cover_in(plan.covers, region));
    const auto timed = settlement_.cover_costs.find(region.key);
    for (const tuner::RatedCover& rated : ratings.at(region.key)) {
      covers.push_back({region.key, region.shape, region.count, rated.cover, rated.cover == chosen,
                        rated.cover == to_string(region, region.default_cover), rated.cost});
      if (timed != settlement_.cover_costs.end() && timed->second.contains(rated.cover))
        covers.back().cost_in_model = known(timed->second.at(rated.cover));
    }
  }
  return covers;
}

void Shipping::finish(const Library& library, ModelCosts costs, const tuner::Outcome& outcome) {
  std::vector<db::PlanKernel> kernels;
  for (const TaskUse& use : task_uses(workers_.regions(), library.plan.covers)) {
    const tuner::TaskProgress& progress = outcome.progress.tasks[workers_.index_of(use.task)];
    const PlanEntry& entry = library.plan.schedules.at(use.task);
    const bool is_best = entry.schedule == outcome.plan.schedules.at(use.task).schedule;
    const auto outline = library.outlines.find(use.task);
    kernels.push_back({use.task, use.nodes, use.count, to_json(entry.schedule), entry.source,
                       is_best ? progress.best_cost : progress.default_cost, progress.default_cost,
                       progress.least_cost, outline == library.outlines.end() ? "" : outline->second});
  }
  db::Precisions precisions;
  if (budget_ != nullptr) {
    const double error = library.error ? *library.error : budget_->error_of(kernels_of(library));
    if (error > budget_->limit()) {
      throw failure(
          "the library is " + format_share(error) +
          " off on the held-out samples, which is over --max-error; give a wider one, or more samples");
    }
    costs = budget_->time_beside_stored(kernels_of(library), costs.tuned);
    precisions = budget_->precisions(error);
  }
  job_.set_activity("done");
  farm_.store.keep_library(record_.id, library.folder);
  farm_.log.finish_job(record_.id, kernels, known(costs.plain), known(costs.tuned),
                       covers_to_log(library.plan, outcome.ratings), precisions);
}

}  // namespace hone
