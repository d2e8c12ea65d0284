// A reader-writer lock across all of hone's processes on a machine, which keeps a timing from overlapping
// another timing or any compiling.
#pragma once

#include <functional>
#include <stop_token>

#include "support/files.h"

namespace hone {

enum class Activity : uint8_t { compiling, timing };

// What goes to stderr when a wait has grown long.
inline constexpr std::string_view kWaitingForLock = "waiting for another hone process on this machine";

// Compiling takes the lock shared, and timing takes it exclusively. The lock is a file in the temporary
// folder. The constructors wait with no time limit, and throw if the file cannot be locked.
class MachineLock {
 public:
  // Called to sleep for `seconds` between the tries of a long wait. It may throw to give up.
  using Pause = std::function<void(double seconds, const std::string& reason)>;

  // Throws interruption() if a stop is requested during the wait.
  explicit MachineLock(Activity activity, const std::stop_token& stop = {});
  MachineLock(Activity activity, const Pause& pause);
  // A separate, exclusive lock for timings on an attached device. `device` must satisfy is_plain_word.
  MachineLock(const std::string& device, const Pause& pause);

 private:
  Descriptor file_;
};

}  // namespace hone
