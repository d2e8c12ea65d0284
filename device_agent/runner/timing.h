// Times rivals side by side, on a machine whose speed changes by the moment.
#pragma once

#include <functional>
#include <vector>

namespace hone::runner {

double now_seconds();

struct TimingPlan {
  double seconds_each = 0;  // What each rival may take, unless the rounds need more.
  int least_rounds = 0;
  int most_rounds = 0;
  // Long enough to hide the clock's own cost and the first run's cache misses.
  double sample_seconds = 4e-4;
};

struct Timings {
  std::vector<double> seconds;  // Of one run of each rival.
  double peak = 0;              // One core's flop in a second, between the runs.
};

// `run(rival, times)` runs a rival so many times, and gives the seconds that they took.
Timings time_rivals(size_t count, const TimingPlan& plan,
                    const std::function<double(size_t rival, int times)>& run);

}  // namespace hone::runner
