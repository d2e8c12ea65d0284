// A server's capacity limits and timeouts. docs/operating.md states the defaults.
#pragma once

#include <cstdint>

namespace hone {

inline constexpr int64_t kHighestPriority = 100;  // The lowest is its negative.

// The upper bound on any duration in a request: a year.
inline constexpr double kLongestSeconds = 365 * 24 * 3600;

struct Limits {
  int64_t upload_bytes = int64_t{16} << 30;  // For all of one model's files.
  int64_t store_bytes = int64_t{100} << 30;  // For all models and libraries.
  int64_t cache_bytes = int64_t{128} << 20;  // For compiled candidates, in memory.
  int64_t unfinished_jobs = 1000;
  int64_t running_jobs = 32;
  int64_t compiler_bytes = 0;  // For one worker. 0 is the machine's memory.

  // An agent or a builder that sends nothing for this long is dropped as frozen or cut off.
  double silence_seconds = 20;
  double patience_seconds = 300;   // How long a job waits once its key has lost its last device.
  double quarantine_seconds = 30;  // The first quarantine. An agent's doubles each time.

  double heartbeat_seconds() const { return silence_seconds / 20; }
};

}  // namespace hone
