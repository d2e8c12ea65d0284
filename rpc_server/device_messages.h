// Converts a device between the log's record and the RPC message.
#pragma once

#include "db/records.h"
#include "proto/tuning.pb.h"

namespace hone {

inline db::Device record_of(const v1::DeviceDescription& device) {
  return {device.key(),      device.hardware(), device.target(),      device.cores(),
          device.features(), device.caches(),   device.accelerator(), device.unit()};
}

// The status of a device key that has no agent.
inline v1::DeviceStatus offline_status(const db::Device& record) {
  v1::DeviceStatus status;
  status.set_state("offline");
  v1::DeviceDescription& device = *status.mutable_device();
  device.set_key(record.key);
  device.set_hardware(record.description);
  device.set_target(record.target);
  device.set_cores(static_cast<int32_t>(record.cores));
  device.set_features(record.features);
  device.set_caches(record.caches);
  device.set_accelerator(record.accelerator);
  device.set_unit(record.unit);
  return status;
}

}  // namespace hone
