// The kinds of device. Each of these throws if its device cannot be used.
#pragma once

#include <memory>

#include "device_agent/device.h"

namespace hone {

// The processor that the agent itself runs on. With `cores`, this thread and all that it starts keep to
// those.
std::unique_ptr<Device> make_local_device(const DeviceOptions& options);

std::unique_ptr<Device> make_emulated_device(const DeviceOptions& options);

std::unique_ptr<Device> make_gpu_device(int ordinal, const DeviceOptions& options);

// A phone's CPU, or with a Hexagon target its DSP.
std::unique_ptr<Device> make_phone(const std::string& serial, const DeviceOptions& options);

}  // namespace hone
