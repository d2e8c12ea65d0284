// A factory for each kind of device. Each throws if its device cannot be used.
#pragma once

#include <memory>

#include "device_agent/device.h"

namespace hone {

// The processor that the agent itself runs on. With `options.cores`, pins the calling thread, and so all the
// threads and processes that it starts, to those cores.
std::unique_ptr<Device> make_local_device(const DeviceOptions& options);

std::unique_ptr<Device> make_emulated_device(const DeviceOptions& options);

std::unique_ptr<Device> make_gpu_device(int ordinal, const DeviceOptions& options);

// A phone's CPU, or with a Hexagon target its DSP.
std::unique_ptr<Device> make_phone(const std::string& serial, const DeviceOptions& options);

}  // namespace hone
