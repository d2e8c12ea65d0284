// Inside this folder: identifies a phone, and installs the probe on it.
#pragma once

#include "device_agent/adb.h"
#include "device_agent/device.h"

namespace hone {

struct PhoneSetup {
  v1::DeviceDescription description;
  std::vector<std::string> probe;  // The command that starts the probe.
  std::string identity;            // Identifies the phone, over USB or a network alike. Safe in a file name.
};

PhoneSetup set_up_phone(const Adb& adb, const DeviceOptions& options);

// Copies the probe's files to the phone, unless they are already there.
void install_probe(const Adb& adb);

}  // namespace hone
