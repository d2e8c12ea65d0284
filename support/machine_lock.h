// Keeps timings on one machine apart from each other and from compiling, across all of hone's processes.
#pragma once

#include <stop_token>

#include "support/files.h"

namespace hone {

enum class Activity : uint8_t { compiling, timing };

// Any number may compile at once. After a long wait it gives up and goes ahead, so that a process that is
// suspended stops nobody for good. The lock is a file in the temporary folder.
class MachineLock {
 public:
  explicit MachineLock(Activity activity, const std::stop_token& stop = {});
  // For timings on a device that is attached to this machine. `device` is a plain word. It never gives up.
  explicit MachineLock(const std::string& device);

 private:
  Descriptor file_;
};

}  // namespace hone
