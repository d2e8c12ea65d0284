#include "tuner/batch_price.h"

#include <algorithm>

namespace hone::tuner {
namespace {

// A quick timing of one candidate takes about kQuickRuns runs, its check included, plus kLeastEntrantSeconds.
constexpr double kQuickRuns = 6;
constexpr double kLeastEntrantSeconds = 0.02;

// A run-off takes this many times as long as a quick timing.
constexpr double kRunOffTimings = 2;

}  // namespace

void BatchPrice::hear_build(double seconds, int64_t schedules) {
  if (schedules > 0) build_seconds_ = seconds / static_cast<double>(schedules);
}

void BatchPrice::hear_timing(double seconds, int64_t entrants, Effort effort, bool was_set_up,
                             std::optional<double> run_seconds) {
  if (entrant_seconds_ && effort == Effort::run_off) {
    if (was_set_up) finalist_seconds_ = seconds / static_cast<double>(entrants);
    has_timed_finalists_ = has_timed_finalists_ || was_set_up;
    return;
  }
  const double timings = static_cast<double>(entrants) * (effort == Effort::run_off ? kRunOffTimings : 1);
  most_entrant_seconds_ = seconds / timings;
  // An emulator's count says nothing of time, so its setup is guessed to take as long as one entrant.
  const double guess =
      run_seconds ? kQuickRuns * *run_seconds + kLeastEntrantSeconds : seconds / (timings + 1);
  if (was_set_up) {
    entrant_seconds_ = most_entrant_seconds_;
  } else {
    entrant_seconds_ = std::min(entrant_seconds_.value_or(guess), most_entrant_seconds_);
    setup_seconds_ = seconds - timings * *entrant_seconds_;
  }
  // A slow candidate lengthens a quick timing, but a finalist is about as fast as the incumbent.
  if (!has_timed_finalists_) finalist_seconds_ = kRunOffTimings * (run_seconds ? guess : *entrant_seconds_);
}

double BatchPrice::first_timing(int64_t candidates, bool is_set_up) const {
  const auto count = static_cast<double>(candidates);
  const double timing = (is_set_up ? 0 : setup_seconds_) + (count + 1) * entrant_seconds_.value_or(0);
  // What looked like setup may have been a slow network, which costs time for each candidate. So the price is
  // at least the upper bound for all candidates but one.
  return count * build_seconds_ + std::max(timing, (count - 1) * most_entrant_seconds_);
}

double BatchPrice::batch(int64_t candidates, bool is_set_up) const {
  const double challengers = candidates > 1 ? 2 : 1;
  return first_timing(candidates, is_set_up) + (challengers + 1) * finalist_seconds_;
}

double BatchPrice::run_off(int64_t finalists, bool is_set_up) const {
  return (is_set_up ? 0 : setup_seconds_) +
         static_cast<double>(finalists) * (build_seconds_ + finalist_seconds_);
}

}  // namespace hone::tuner
