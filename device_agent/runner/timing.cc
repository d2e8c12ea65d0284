// Each round takes one sample of every rival, in rotating order. A round's "pace" is the geometric mean of
// its samples, and a rival's "share" is its sample divided by the pace, which cancels whatever slowed the
// whole round. A rival's time is its median share times the median pace. The medians drop what slowed one
// sample.
//
//   round   A    B   pace   shares
//     1     4    9     6    2/3, 3/2
//     2     8   18    12    2/3, 3/2   the machine ran at half speed
//     3     4    9     6    2/3, 3/2
//
// So A takes 2/3 * 6 = 4, and B takes 3/2 * 6 = 9.
#include "device_agent/runner/timing.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "device_agent/runner/peak.h"

namespace hone::runner {
namespace {

// A DSP's clock counts microseconds, which is too coarse for one short run.
constexpr double kLeastToRead = 2e-5;
constexpr double kLeastSeconds = 1e-9;
constexpr double kMostTimes = 20'000;

// A rival that is this much slower than the best in both preliminary samples is left out of the rounds,
// unless it is the first rival or there are only two.
constexpr double kHopeless = 1.3;

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace

double now_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Timings time_rivals(size_t count, const TimingPlan& plan, const std::function<double(size_t, int)>& run) {
  const auto sample = [&](size_t rival, int times) {
    return std::max(run(rival, times) / times, kLeastSeconds);
  };
  const auto times_for = [&](double seconds) {
    return static_cast<int>(std::min(std::ceil(plan.sample_seconds / seconds), kMostTimes));
  };

  std::vector<double> costs(count);
  for (size_t rival = 0; rival < count; ++rival) costs[rival] = sample(rival, 1);
  for (size_t rival = 0; rival < count; ++rival) {
    const double again = sample(rival, times_for(costs[rival]));
    costs[rival] = costs[rival] < kLeastToRead ? again : std::min(costs[rival], again);
  }
  if (count == 0) return {};
  const double best = std::ranges::min(costs);
  std::vector<size_t> close;
  for (size_t rival = 0; rival < count; ++rival) {
    if (rival == 0 || count == 2 || costs[rival] < kHopeless * best) close.push_back(rival);
  }

  const int times = times_for(best);
  const int rounds =
      std::clamp(static_cast<int>(plan.seconds_each / (best * times)), plan.least_rounds, plan.most_rounds);
  std::vector<double> paces;
  std::vector<double> peaks;
  std::vector<std::vector<double>> shares(count);
  for (int round = 0; round < rounds; ++round) {
    double total = 0;
    for (const size_t rival : close) {
      total += std::log(shares[rival].emplace_back(sample(rival, times)));
      peaks.push_back(hone_sample_peak());
    }
    paces.push_back(std::exp(total / static_cast<double>(close.size())));
    for (const size_t rival : close) shares[rival].back() /= paces.back();
    std::ranges::rotate(close, close.begin() + 1);
  }

  // Rivals that were left out of the rounds keep their preliminary ratio to the first rival.
  const double pace = median_of(paces);
  const double drift = median_of(shares[0]) * pace / costs[0];
  for (size_t rival = 0; rival < count; ++rival) {
    costs[rival] = shares[rival].empty() ? costs[rival] * drift : median_of(shares[rival]) * pace;
  }
  return {costs, median_of(peaks)};
}

}  // namespace hone::runner
