// What a server takes on, and how long it waits. docs/operating.md states the defaults.
#pragma once

#include <cstdint>

namespace hone {

inline constexpr int64_t kHighestPriority = 100;  // And its negative is the lowest.

// Of any time that a caller asks for: a year.
inline constexpr double kLongestSeconds = 365 * 24 * 3600;

struct Limits {
  int64_t upload_bytes = int64_t{16} << 30;  // For all of one model's files.
  int64_t store_bytes = int64_t{100} << 30;  // For all models and libraries.
  int64_t cache_bytes = int64_t{128} << 20;  // For compiled candidates, in memory.
  int64_t unfinished_jobs = 1000;
  int64_t running_jobs = 32;
  int64_t compiler_bytes = 0;  // For one worker. 0 is the machine's memory.

  double silence_seconds =
      20;  // An agent or a builder that says nothing for so long has frozen, or its link is cut.
  double patience_seconds = 300;   // For a job whose key has lost its last device.
  double quarantine_seconds = 30;  // The first time. It doubles.

  double heartbeat_seconds() const { return silence_seconds / 20; }
};

}  // namespace hone
