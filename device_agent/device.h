// The interface to the device that an agent measures on.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "proto/agents.pb.h"
#include "support/subprocess.h"

namespace hone {

// An empty key, target or memory limit is detected from the device.
struct DeviceOptions {
  std::string key;
  std::string target;
  std::string cores;                    // "big", "little" or empty.
  std::optional<int64_t> memory_bytes;  // The runner's memory limit.
  bool allow_unconfined = false;
};

// Thrown when the device is unavailable. The agent disconnects, so that the server gives the request to
// another agent, and reconnects once the device is back.
struct DeviceGone {};

class Device {
 public:
  // Sleeps for `seconds`, and reports `reason` to the server meanwhile. Throws DeviceGone if the agent is
  // stopping.
  using Rest = std::function<void(double seconds, const std::string& reason)>;

  virtual ~Device() = default;

  // Fills in the `device` and `machine` fields of `hello`.
  virtual void describe(v1::Hello& hello) const = 0;

  // The libraries that `order` names are in `folder`. Any exception but DeviceGone is reported as a fault of
  // the device, and not of a candidate.
  virtual v1::Measured measure(const v1::Measure& order, const std::filesystem::path& folder,
                               const Rest& rest) = 0;

  virtual void await_return(const std::stop_token& /*stop*/, Deadline /*deadline*/) {}
};

}  // namespace hone
