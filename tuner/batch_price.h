// Inside this folder: how long a task's next batch will take, going by its builds and timings so far.
//
// A batch builds its candidates, times them beside the incumbent, and may time the best again. A device that
// has not just timed the task may first have to set it up: fill its operands and run its scalar reference
// kernel. For a large matmul that takes longer than all the rest.
#pragma once

#include <cstdint>
#include <optional>

#include "support/trial.h"

namespace hone::tuner {

class BatchPrice {
 public:
  void hear_build(double seconds, int64_t schedules);
  // Records how long a measurement of `entrants` candidates took. `run_seconds` is the time of one run of the
  // first, and is empty where costs are not times.
  void hear_timing(double seconds, int64_t entrants, Effort effort, bool was_set_up,
                   std::optional<double> run_seconds);

  // The seconds to build this many candidates and time them once.
  double first_timing(int64_t candidates, bool is_set_up) const;
  // The seconds for a whole batch: `first_timing`, and then the second timing of its best candidates.
  double batch(int64_t candidates, bool is_set_up) const;
  double run_off(int64_t finalists, bool is_set_up) const;

 private:
  double build_seconds_ = 0;               // To build one schedule.
  std::optional<double> entrant_seconds_;  // To check one candidate and time it quickly.
  double most_entrant_seconds_ = 0;        // An upper bound on that: as if the latest timing had no setup.
  double setup_seconds_ = 0;
  double finalist_seconds_ = 0;  // To time one candidate in a run-off.
  bool has_timed_finalists_ = false;
};

}  // namespace hone::tuner
