// Chooses a cover for each region. The leader is the cheapest cover at the tasks' present costs. Alternatives
// outside the incumbent cover are charged 2% extra, so that timing noise does not change the plan.
//
// A losing alternative is a rival, whose tasks still get trials, if the cheapest cover that includes it
// trails the leader by less than tuning may yet gain. If apart(1) apart(2) costs 100 and an untuned
// fused(1,2) costs 110, the fused kernel gets trials. At 130 it gets none, and only its default is ever
// timed.
#include "tuner/planner.h"

#include <algorithm>
#include <set>

namespace hone::tuner {
namespace {

constexpr double kMargin = 1.02;
// When trials are shared out, a rival's tasks count for this fraction of the leader's.
constexpr double kStakeOfRival = 0.5;
constexpr size_t kMostRatings = 6;

bool has(const Cover& cover, size_t alternative) { return std::ranges::count(cover, alternative) > 0; }

double sum_over(const Cover& cover, std::span<const double> costs) {
  double sum = 0;
  for (const size_t alternative : cover) sum += costs[alternative];
  return sum;
}

}  // namespace

Planner::Planner(std::span<const TaskSummary> tasks, std::span<const Region> regions,
                 const Covers& incumbents) {
  std::map<std::string, size_t> numbers;
  for (const TaskSummary& task : tasks) {
    numbers[task.key] = fixed_roles_.size();
    fixed_roles_.push_back({task.count, task.weight});
  }
  for (const Region& region : regions) {
    if (!region.has_choice()) continue;
    const Cover incumbent = cover_in(incumbents, region);
    Contest& contest = contests_.emplace_back(Contest{&region, {}, incumbent, incumbent});
    for (const Alternative& alternative : region.alternatives) {
      std::vector<size_t>& own = contest.tasks.emplace_back();
      for (const std::string& key : alternative.tasks) own.push_back(numbers.at(key));
    }
    for (const std::string& key : tasks_of(region, region.default_cover)) {
      fixed_roles_[numbers.at(key)].count -= region.count;
      fixed_roles_[numbers.at(key)].weight -= region.weight;
    }
  }
  for (Role& role : fixed_roles_) role.stake = role.weight = role.count > 0 ? role.weight : 0;
  update(std::vector<Estimate>(tasks.size()));
}

std::vector<double> Planner::costs_in(const Contest& contest) const {
  std::vector<double> costs;
  for (const std::vector<size_t>& tasks : contest.tasks) {
    double& cost = costs.emplace_back();
    for (const size_t task : tasks) cost += estimates_[task].cost.value_or(kUnusable);
  }
  return costs;
}

bool Planner::has_task(const Contest& contest, size_t alternative,
                       const std::function<bool(const Estimate&)>& test) const {
  return std::ranges::any_of(contest.tasks[alternative], [&](size_t task) { return test(estimates_[task]); });
}

std::vector<size_t> Planner::decide(Contest& contest, bool is_last) const {
  const auto incumbent_has = [&](const std::function<bool(const Estimate&)>& test) {
    return std::ranges::any_of(contest.incumbent, [&](size_t own) { return has_task(contest, own, test); });
  };
  const bool has_failed = incumbent_has(&Estimate::has_failed);
  if (!has_failed && incumbent_has([](const Estimate& it) { return !it.cost; })) return {};

  std::vector<double> costs = costs_in(contest);
  for (size_t index = 0; index < costs.size(); ++index) {
    if (!has(contest.incumbent, index)) costs[index] *= kMargin;
    if (is_last && !has_failed && !has(contest.leader, index) &&
        has_task(contest, index, std::not_fn(&Estimate::is_searched)))
      costs[index] = kUnusable;
  }
  const CheapestCovers covers(*contest.region, costs);
  if (covers.cost() == kUnusable) {
    contest.leader = has_failed ? contest.region->default_cover : contest.incumbent;
    return {};
  }
  contest.leader = covers.cover();

  std::set<size_t> rivals;
  for (size_t index = 0; index < costs.size(); ++index) {
    if (has(contest.leader, index) || covers.cost_with(index) == kUnusable) continue;
    Cover others = covers.cover_with(index);
    std::erase_if(others, [&](size_t own) { return has(contest.leader, own); });
    double hope = 0;
    for (const size_t other : others) {
      for (const size_t task : contest.tasks[other])
        hope += estimates_[task].hope * estimates_[task].cost.value_or(0);
    }
    if (covers.cost_with(index) - hope < covers.cost()) rivals.insert(others.begin(), others.end());
  }
  return {rivals.begin(), rivals.end()};
}

void Planner::update(std::vector<Estimate> estimates, bool is_last) {
  estimates_ = std::move(estimates);
  roles_ = fixed_roles_;
  for (Contest& contest : contests_) {
    const Region& region = *contest.region;
    for (const size_t rival : decide(contest, is_last)) {
      for (const size_t task : contest.tasks[rival]) roles_[task].stake += kStakeOfRival * region.weight;
    }
    for (const size_t alternative : contest.leader) {
      for (const size_t task : contest.tasks[alternative]) {
        roles_[task].count += region.count;
        roles_[task].weight += region.weight;
        roles_[task].stake += region.weight;
      }
    }
  }
}

std::vector<std::vector<size_t>> Planner::tasks_by_region() const {
  std::multimap<double, std::vector<size_t>, std::greater<>> by_cost;
  for (const Contest& contest : contests_) {
    std::vector<size_t> tasks;
    for (const std::vector<size_t>& own : contest.tasks) std::ranges::copy(own, std::back_inserter(tasks));
    by_cost.emplace(contest.region->weight * sum_over(contest.leader, costs_in(contest)), std::move(tasks));
  }
  std::vector<std::vector<size_t>> lists;
  for (auto& entry : by_cost) lists.push_back(std::move(entry.second));
  return lists;
}

Covers Planner::covers() const {
  Covers covers;
  for (const Contest& contest : contests_) {
    if (contest.leader != contest.region->default_cover)
      covers[contest.region->key] = to_string(*contest.region, contest.leader);
  }
  return covers;
}

Ratings Planner::ratings() const {
  Ratings ratings;
  for (const Contest& contest : contests_) {
    const std::vector<double> costs = costs_in(contest);
    const CheapestCovers covers(*contest.region, costs);
    std::set<std::pair<double, Cover>> ranked;
    const auto rank = [&](const Cover& cover) { ranked.emplace(sum_over(cover, costs), cover); };
    for (size_t index = 0; index < costs.size(); ++index) {
      if (covers.cost_with(index) != kUnusable) rank(covers.cover_with(index));
    }
    while (ranked.size() > kMostRatings) ranked.erase(std::prev(ranked.end()));
    rank(contest.leader);
    rank(contest.region->default_cover);
    for (const auto& [cost, cover] : ranked) {
      const bool is_searched = std::ranges::none_of(
          cover, [&](size_t own) { return has_task(contest, own, std::not_fn(&Estimate::is_searched)); });
      ratings[contest.region->key].push_back(
          {to_string(*contest.region, cover), cost == kUnusable ? std::nullopt : std::optional(cost),
           cover == contest.leader, is_searched, cover == contest.region->default_cover});
    }
  }
  return ratings;
}

}  // namespace hone::tuner
