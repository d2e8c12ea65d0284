// How an agent or a builder stays connected to its server.
#pragma once

#include <grpcpp/support/status.h>

#include <functional>
#include <stop_token>
#include <string>

#include "proto/address.h"
#include "support/subprocess.h"

namespace hone {

// A shift is one connection, from its hello to its end. It ends with OK when the server has no more work.
struct ShiftEnd {
  bool was_welcome = false;
  grpc::Status status;
};

struct Dialler {
  std::string kind;  // "agent" or "builder".
  Endpoint server;
  double idle_seconds = 0;  // How long it stays with no work, or with no server. 0 for ever.
  std::function<ShiftEnd()> work_shift;
  std::function<void(Deadline)> await_readiness;  // Before it dials again. May be empty.
};

// Works until it is stopped or idle, and dials again whenever the connection is lost. Throws if it and the
// server refuse each other.
void keep_dialling(const Dialler& dialler, const std::stop_token& stop);

}  // namespace hone
