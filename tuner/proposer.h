// Inside this folder: which of a space's schedules to try next.
#pragma once

#include <cstdint>
#include <map>
#include <random>
#include <vector>

#include "tuner/cost_model.h"

namespace hone::tuner {

// What is known of each schedule that has been tried: its cost, or infinity if it failed.
using Costs = std::map<Schedule, double>;

class Proposer {
 public:
  Proposer(const TaskSummary& task, const CostModel& model, std::vector<Schedule> hints, uint64_t seed);

  // Up to `count` schedules that are not in `known`. Fewer means that the space is exhausted. With `descend`,
  // most are neighbours of the best.
  std::vector<Schedule> propose(const Schedule& best, const Costs& known, size_t count, bool descend,
                                bool in_crowd);

  // Drops the rankings that earlier batches left over. Otherwise they serve until they are used up or the
  // best changes.
  void rethink() { centre_.reset(); }

  // Whether every schedule that differs from `best` in one knob is known.
  bool is_local_minimum(const Schedule& best, const Costs& known) const;

 private:
  std::vector<Schedule> ranked(std::vector<Schedule> schedules) const;
  std::vector<Schedule> evolve(std::vector<Schedule> parents, const Costs& known, size_t most);
  Schedule breed(const std::vector<Schedule>& parents);
  size_t pick(size_t count) { return random_() % count; }

  const TaskSummary& task_;
  const Space& space_;
  const CostModel& model_;
  std::vector<Schedule> hints_;
  std::vector<Schedule> openings_;
  std::optional<Schedule> centre_;  // The best schedule when `neighbours_` and `brood_` were ranked.
  std::vector<Schedule> neighbours_;
  std::vector<Schedule> brood_;
  std::mt19937_64 random_;
  std::optional<Schedule> unswept_;  // The cursor of the exhaustive sweep. Earlier schedules are known.
};

}  // namespace hone::tuner
