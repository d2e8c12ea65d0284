// Inside this folder: the key under which a real device's timings are logged.
#pragma once

#include <string>

#include "device_agent/device.h"
#include "support/target.h"

namespace hone {

// The key that the user gave, or else the hardware's name, `stem`. The target's name is appended to `stem` if
// it differs from the device's native target, `own`.
inline std::string device_key(const DeviceOptions& options, const std::string& stem, const Target& target,
                              const Target& own) {
  if (!options.key.empty()) return options.key;
  return target.name == own.name ? stem : stem + "-" + target.name;
}

}  // namespace hone
