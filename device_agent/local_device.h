// The processor that the agent itself runs on.
#pragma once

#include <memory>
#include <optional>

#include "device_agent/device.h"

namespace hone {

// What is left out describes this machine.
struct LocalDeviceOptions {
  std::string key;
  std::string target;
  std::optional<int64_t> memory_bytes;  // For the runner.
  bool allow_unconfined = false;
};

std::unique_ptr<Device> make_local_device(const LocalDeviceOptions& options);

}  // namespace hone
