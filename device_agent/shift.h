// Inside this folder: one connection to the server, from Hello to its end.
#pragma once

#include <grpcpp/support/status.h>

#include <stop_token>

#include "device_agent/device.h"
#include "proto/address.h"

namespace hone {

struct ShiftEnd {
  bool was_welcome = false;
  grpc::Status status;
};

ShiftEnd work_shift(const Endpoint& server, const v1::Hello& hello, Device& device,
                    const std::stop_token& stop);

}  // namespace hone
