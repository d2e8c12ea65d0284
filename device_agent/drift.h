// Detects that a device has slowed down, by comparing new timings of a kernel with its best earlier one.
//
// Candidates are timed interleaved, so a slow period favours none of them. But a hot or busy device may rank
// them differently from the user's device, so it is worth pausing and timing them again.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>

#include "device_agent/runner/protocol.h"

namespace hone {

class DriftWatch {
 public:
  struct Rest {
    double seconds = 0;
    std::string reason;
  };

  // Records a measurement that took `seconds` of wall time. Returns how long to pause before repeating it, or
  // nothing if the results should be accepted.
  std::optional<Rest> judge(const runner::Request& request, const runner::Results& results, double seconds);

 private:
  static constexpr double kMostCredit = 15;

  // The best cost seen, by a hash of the code, the workload and the thread count.
  std::map<size_t, double> quickest_;
  int rests_ = 0;  // Consecutive pauses.
  // Seconds that may be spent on pauses and retries. Each accepted measurement earns more.
  double credit_ = kMostCredit / 3;
};

}  // namespace hone
