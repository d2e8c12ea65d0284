// Notices when a device has become slower than it was, from code that it has timed before.
//
// Rivals are timed side by side, so a slow spell favours none of them. But a hot or crowded device ranks them
// as the user's would not, so a timing in such a spell is worth a rest and a second try.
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

  // Hears a timing that took `seconds`. Gives the rest to take before measuring it again, or nothing if it
  // stands.
  std::optional<Rest> judge(const runner::Request& request, const runner::Results& results, double seconds);

 private:
  static constexpr double kMostCredit = 15;

  std::map<size_t, double> quickest_;  // By a hash of the code and of how it was run.
  int rests_ = 0;                      // In a row.
  double credit_ = kMostCredit / 3;    // Seconds that may be lost to resting. Work earns more.
};

}  // namespace hone
