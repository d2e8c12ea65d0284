// Times competing kernels or libraries ("rivals") interleaved, on a machine whose speed keeps changing.
#pragma once

#include <functional>
#include <vector>

namespace hone::runner {

double now_seconds();

struct TimingPlan {
  double seconds_each = 0;  // The time budget for each rival. `least_rounds` overrides it.
  int least_rounds = 0;
  int most_rounds = 0;
  // The length of one sample: enough to hide the cost of reading the clock, and the first run's cache misses.
  double sample_seconds = 4e-4;
};

struct Timings {
  std::vector<double> seconds;  // For each rival, the time of one run.
  double peak = 0;              // One core's peak flop/s, sampled between the runs.
};

// `run(rival, times)` runs a rival `times` times, and returns the total seconds.
Timings time_rivals(size_t count, const TimingPlan& plan,
                    const std::function<double(size_t rival, int times)>& run);

}  // namespace hone::runner
