// Keeps timings on one machine apart from each other and from compiling, across all of hone's processes.
#pragma once

#include <functional>
#include <stop_token>

#include "support/files.h"

namespace hone {

enum class Activity : uint8_t { compiling, timing };

// What goes to stderr when a wait has grown long.
inline constexpr std::string_view kWaitingForLock = "waiting for another hone process on this machine";

// Any number may compile at once. The lock is a file in the temporary folder. It is waited for however long
// that takes, and a file that cannot be locked is a failure.
class MachineLock {
 public:
  // Sleeps so long, between the tries of a long wait. It throws to give up.
  using Pause = std::function<void(double seconds, const std::string& reason)>;

  // A stop is an interruption.
  explicit MachineLock(Activity activity, const std::stop_token& stop = {});
  MachineLock(Activity activity, const Pause& pause);
  // For timings on a device that is attached to this machine. `device` is a plain word.
  MachineLock(const std::string& device, const Pause& pause);

 private:
  Descriptor file_;
};

}  // namespace hone
