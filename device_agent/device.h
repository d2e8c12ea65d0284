// What an agent measures on.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "proto/agents.pb.h"
#include "support/subprocess.h"

namespace hone {

// What is left out describes the device.
struct DeviceOptions {
  std::string key;
  std::string target;
  std::string cores;                    // "big", "little" or empty.
  std::optional<int64_t> memory_bytes;  // For the runner.
  bool allow_unconfined = false;
};

// The agent leaves the server, which gives the order to another, and dials again once the device is back.
struct DeviceGone {};

class Device {
 public:
  // Waits so long, and meanwhile tells the server why. Throws DeviceGone if the agent is stopping.
  using Rest = std::function<void(double seconds, const std::string& reason)>;

  virtual ~Device() = default;

  // Fills in the device and the machine.
  virtual void describe(v1::Hello& hello) const = 0;

  // The order's libraries are in `folder`. What this throws is the device's own fault, or DeviceGone.
  virtual v1::Measured measure(const v1::Measure& order, const std::filesystem::path& folder,
                               const Rest& rest) = 0;

  virtual void await_return(const std::stop_token& /*stop*/, Deadline /*deadline*/) {}
};

}  // namespace hone
