// Inside this folder: one connection to the server, from Hello to its end.
#pragma once

#include <stop_token>

#include "device_agent/device.h"
#include "proto/dialling.h"

namespace hone {

ShiftEnd work_shift(const Endpoint& server, const v1::Hello& hello, Device& device,
                    const std::stop_token& stop);

}  // namespace hone
