// What an agent measures on.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "proto/agents.pb.h"

namespace hone {

class Device {
 public:
  // Waits so long, and meanwhile tells the server why.
  using Rest = std::function<void(double seconds, const std::string& reason)>;

  virtual ~Device() = default;

  // Fills in the device and the machine.
  virtual void describe(v1::Hello& hello) const = 0;

  // The order's libraries are in `folder`. What this throws is the device's own fault.
  virtual v1::Measured measure(const v1::Measure& order, const std::filesystem::path& folder,
                               const Rest& rest) = 0;
};

}  // namespace hone
