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
  // `run_seconds` is one run of the first entrant, where costs are times.
  void hear_timing(double seconds, int64_t entrants, Effort effort, bool was_set_up,
                   std::optional<double> run_seconds);

  // To build so many candidates and time them once.
  double first_timing(int64_t candidates, bool is_set_up) const;
  // With their second timing.
  double batch(int64_t candidates, bool is_set_up) const;
  double run_off(int64_t finalists, bool is_set_up) const;

 private:
  double build_seconds_ = 0;               // Of one schedule.
  std::optional<double> entrant_seconds_;  // To check one and time it quickly.
  double most_entrant_seconds_ = 0;        // If none of the latest timing was setup.
  double setup_seconds_ = 0;
  double finalist_seconds_ = 0;  // Of one entrant in a run-off.
  bool has_timed_finalists_ = false;
};

}  // namespace hone::tuner
