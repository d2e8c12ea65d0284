// Inside this folder: which of a space's schedules to try next.
#pragma once

#include <cstdint>
#include <map>
#include <random>
#include <vector>

#include "compiler/schedules/space.h"

namespace hone::tuner {

// What is known of each schedule that has been tried: its cost, or infinity if it failed.
using Costs = std::map<Schedule, double>;

class Proposer {
 public:
  Proposer(Space space, std::vector<Schedule> hints, uint64_t seed);

  // Up to `count` schedules that are not in `known`. Fewer means that the space is exhausted.
  std::vector<Schedule> propose(const Schedule& best, const Costs& known, size_t count);

  // Whether every schedule that differs from `best` in one knob is known.
  bool is_local_minimum(const Schedule& best, const Costs& known) const;

 private:
  std::vector<Schedule> neighbours(const Schedule& centre) const;
  Schedule adapt(const Schedule& hint, Schedule base) const;
  Schedule breed(const std::vector<Schedule>& parents);
  Schedule numbered(uint64_t number) const;
  size_t pick(size_t count) { return random_() % count; }

  Space space_;
  std::vector<Schedule> hints_;
  std::mt19937_64 random_;
  uint64_t size_ = 1;
  uint64_t swept_ = 0;  // The schedules numbered below this are known.
};

}  // namespace hone::tuner
