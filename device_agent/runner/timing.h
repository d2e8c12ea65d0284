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
};

// `run(rival, times)` runs a rival so many times. Gives each one's seconds for one run.
std::vector<double> time_rivals(size_t count, const TimingPlan& plan,
                                const std::function<void(size_t rival, int times)>& run);

}  // namespace hone::runner
