#include "device_agent/drift.h"

#include <algorithm>
#include <cmath>

namespace hone {
namespace {

// The slowdown that triggers a pause. On a shared machine, clock and cache effects alone move a timing by up
// to a third.
constexpr double kSlow = 1.5;

constexpr double kFirstRestSeconds = 0.5;

// A device that is always noisy spends at most this fraction of its time on pauses and retries.
constexpr double kRestShare = 0.05;

constexpr size_t kMostRemembered = 20'000;

}  // namespace

std::optional<DriftWatch::Rest> DriftWatch::judge(const runner::Request& request,
                                                  const runner::Results& results, double seconds) {
  const std::hash<std::string> hash;
  const size_t conditions = hash(request.workload) + request.threads;
  std::vector<std::pair<size_t, double>> timed;
  for (size_t i = 0; i < request.entries.size(); ++i) {
    const auto* candidate = std::get_if<runner::Candidate>(&request.entries[i]);
    if (candidate != nullptr && results.verdicts[i].status == TrialStatus::ok)
      timed.emplace_back(conditions + 31 * hash(candidate->object), results.verdicts[i].cost);
  }

  const auto known = timed.empty() ? quickest_.end() : quickest_.find(timed[0].first);
  const double slowdown = known == quickest_.end() ? 1 : timed[0].second / known->second;
  const double rest = std::ldexp(kFirstRestSeconds, rests_);
  if (slowdown > kSlow && credit_ >= rest + seconds) {
    credit_ -= rest + seconds;
    ++rests_;
    return Rest{rest, "it runs known code " + std::to_string(std::lround(100 * (slowdown - 1))) +
                          "% slower than it did"};
  }
  // A slowdown that pausing did not cure is the device's normal speed from here on, so drop the baselines.
  if ((slowdown > kSlow && rests_ > 0) || quickest_.size() > kMostRemembered) quickest_.clear();
  rests_ = 0;
  credit_ = std::min(credit_ + kRestShare * seconds, kMostCredit);
  for (const auto& [code, cost] : timed) {
    double& least = quickest_.try_emplace(code, cost).first->second;
    least = std::min(least, cost);
  }
  return {};
}

}  // namespace hone
