// Inside this folder: finding out what a phone is, and putting the probe on it.
#pragma once

#include "device_agent/adb.h"
#include "device_agent/device.h"

namespace hone {

struct PhoneSetup {
  v1::DeviceDescription description;
  std::vector<std::string> probe;  // The command that starts it.
  std::string identity;            // Of the phone, however it is attached. A plain word.
};

PhoneSetup set_up_phone(const Adb& adb, const DeviceOptions& options);

// Copies the probe's files, unless they are there.
void install_probe(const Adb& adb);

}  // namespace hone
