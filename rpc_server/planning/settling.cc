#include "rpc_server/planning/settling.h"

#include <algorithm>

#include "compiler/plan/covers.h"

namespace hone {
namespace {

// kClose: a winner that beat its default by more than this ratio is harder to overturn.
// kCloseCover: a rival cover is tried if its cost is within this ratio of the chosen one's. It is wide
// because covers are timed at different moments, so on a busy machine their costs are far noisier than a
// task's.
// kClearlyFaster: the challenger's cost over the champion's, below which a choice is overturned.
constexpr double kClose = 1.1;
constexpr double kCloseCover = 1.3;
constexpr double kClearlyFaster = 0.98;

double cost_of(const Region& region, const Cover& cover, const TaskCosts& costs) {
  double sum = 0;
  for (const std::string& task : tasks_of(region, cover))
    sum += costs.contains(task) ? costs.at(task) : kUnusable;
  return sum;
}

}  // namespace

Plan challenger_to(const tuner::Outcome& outcome, std::span<const TaskSummary> tasks) {
  Plan plan = outcome.plan;
  for (size_t index = 0; index < tasks.size(); ++index) {
    const tuner::TaskProgress& task = outcome.progress.tasks[index];
    if (task.count > 0 && task.default_fault.empty() && task.default_cost)
      plan.schedules.at(task.key).schedule = tasks[index].default_schedule;
  }
  for (const auto& [region, rated] : outcome.ratings) {
    const auto leader = std::ranges::find_if(rated, &tuner::RatedCover::is_chosen);
    // The default cover is the preferred rival, so that a change ships only if the whole model gains from it.
    auto rival = std::ranges::find_if(
        rated, [](const tuner::RatedCover& cover) { return !cover.is_chosen && cover.is_default; });
    if (rival == rated.end())
      rival = std::ranges::find_if(
          rated, [](const tuner::RatedCover& cover) { return !cover.is_chosen && cover.is_searched; });
    if (rival != rated.end() && rival->cost && leader->cost && *rival->cost < kCloseCover * *leader->cost)
      plan.covers[region] = rival->cover;
  }
  return plan;
}

// Another process on the same core can cancel the tuning's gain for minutes. One such spell must not outweigh
// the timings of the whole job.
double excused_loss(const tuner::Progress& progress, double default_cost) {
  constexpr double kUsualSlowdown = 0.1;
  constexpr double kShare = 0.25;
  if (progress.default_cost <= 0) return 0;
  const double gain = 1 - progress.estimated_cost / progress.default_cost;
  const double slowdown = default_cost / progress.default_cost - 1 - kUsualSlowdown;
  return kShare * std::max(std::min(gain, slowdown), 0.0);
}

TaskCosts costs_by_task(std::span<const std::string> steps, std::span<const double> step_costs) {
  if (steps.size() != step_costs.size()) return {};
  TaskCosts costs;
  std::map<std::string, double> counts;
  for (size_t step = 0; step < steps.size(); ++step) {
    if (steps[step].empty()) continue;
    costs[steps[step]] += step_costs[step];
    ++counts[steps[step]];
  }
  for (auto& [task, cost] : costs) cost /= counts[task];
  return costs;
}

TaskCosts gains_of(const tuner::Progress& progress) {
  TaskCosts gains;
  for (const tuner::TaskProgress& task : progress.tasks) {
    if (task.default_cost && task.best_cost) gains[task.key] = *task.default_cost / *task.best_cost;
  }
  return gains;
}

// Trials use synthetic weights, on which a kernel's accuracy guard never falls back to the plain sum, so even
// a clear winner may lose in the real model. But a winner also loses a little whenever another process shares
// the core, so the more it gained in its trials, the more it must lose by to be replaced.
//
// For example, a winner that was up to 1.1 times as fast as its default in the trials is replaced if the
// default costs under 0.98 of it in the model. For one that was twice as fast, the threshold drops to
// 0.98 * 1.1 / 2 = 0.54.
Settlement settle_plans(std::span<const Region> regions, const Plan& champion,
                        const TaskCosts& champion_costs, const Plan& challenger,
                        const TaskCosts& challenger_costs, const TaskCosts& gains) {
  Settlement settled{champion};
  TaskCosts costs = champion_costs;  // Of the schedules that stay.
  for (const auto& [task, cost] : challenger_costs) {
    const Schedule& schedule = challenger.schedules.at(task).schedule;
    const bool is_same = schedule == champion.schedules.at(task).schedule;
    const double bar = kClearlyFaster * std::min(gains.contains(task) ? kClose / gains.at(task) : 1, 1.0);
    if (costs.contains(task) && (is_same || cost >= bar * costs.at(task))) continue;
    costs[task] = cost;
    settled.plan.schedules.at(task).schedule = schedule;
  }
  for (const Region& region : regions) {
    const Cover held = cover_in(champion.covers, region);
    const Cover rival = cover_in(challenger.covers, region);
    const double held_cost = cost_of(region, held, costs);
    const double rival_cost = cost_of(region, rival, costs);
    if (held == rival || held_cost == kUnusable || rival_cost == kUnusable) continue;
    settled.cover_costs[region.key] = {{to_string(region, held), held_cost},
                                       {to_string(region, rival), rival_cost}};
    if (rival_cost < kClearlyFaster * held_cost) settled.plan.covers[region.key] = to_string(region, rival);
  }
  return settled;
}

}  // namespace hone
