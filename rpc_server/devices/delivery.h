// Inside the server: gets a trustworthy answer to a measurement request from devices that may fail.
#pragma once

#include "rpc_server/devices/device_pool.h"
#include "tuner/tuner.h"

namespace hone {

// Throws as Claim::attempt does.
tuner::Measured deliver(DevicePool::Claim& claim, const Order& order, const std::stop_token& stop);

}  // namespace hone
