// Inside this folder: chooses each region's cover from its tasks' costs, and says which tasks are worth
// trials.
#pragma once

#include "compiler/plan/covers.h"
#include "tuner/tuner.h"

namespace hone::tuner {

// What the search knows of one task.
struct Estimate {
  std::optional<double> cost;  // Of its best schedule, on one scale for all tasks. Empty until it is timed.
  bool has_failed = false;     // The task was tried, and no schedule passed its check.
  bool is_searched = false;
  double hope = 0;  // The part of its cost that more trials might still remove.
};

class Planner {
 public:
  // A task's place in the plan.
  struct Role {
    int64_t count = 0;
    double weight = 0;
    double stake = 0;  // `weight`, plus part of the task's weight in covers that could still win.
  };

  // The regions must outlive this. `incumbents` stay until other covers beat them by a margin.
  Planner(std::span<const TaskSummary> tasks, std::span<const Region> regions, const Covers& incumbents);

  // Takes one estimate for each task. With `is_last`, no region switches to an alternative that has an
  // unsearched task, unless its incumbent cover has failed.
  void update(std::vector<Estimate> estimates, bool is_last = false);

  const Role& role_of(size_t task) const { return roles_[task]; }

  // For each region that has a choice, the costliest first, the tasks of all its alternatives.
  std::vector<std::vector<size_t>> tasks_by_region() const;

  Covers covers() const;
  Ratings ratings() const;

 private:
  struct Contest {
    const Region* region = nullptr;
    std::vector<std::vector<size_t>> tasks;  // Of each alternative.
    Cover incumbent;
    Cover leader;
  };

  // The cost of each alternative, or kUnusable if one of its tasks has no cost.
  std::vector<double> costs_in(const Contest& contest) const;
  bool has_task(const Contest& contest, size_t alternative,
                const std::function<bool(const Estimate&)>& test) const;
  // Chooses the region's best cover so far (`leader`), and returns the other alternatives that could still
  // win.
  std::vector<size_t> decide(Contest& contest, bool is_last) const;

  std::vector<Contest> contests_;
  std::vector<Role> fixed_roles_;  // Each task's role outside the regions that have a choice.
  std::vector<Role> roles_;
  std::vector<Estimate> estimates_;
};

}  // namespace hone::tuner
