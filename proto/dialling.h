// How an agent or a builder stays connected to its server.
#pragma once

#include <grpcpp/support/status.h>

#include <functional>
#include <stop_token>
#include <string>

#include "proto/address.h"
#include "support/subprocess.h"

namespace hone {

// How a "shift" ended: one connection, from its hello on. The status is OK if the server has no more work.
struct ShiftEnd {
  bool was_welcome = false;
  grpc::Status status;
};

struct Dialler {
  std::string kind;  // "agent" or "builder".
  Endpoint server;
  double idle_seconds = 0;  // Exit after this long with no work, or with no server. 0 for never.
  std::function<ShiftEnd()> work_shift;
  std::function<void(Deadline)> await_readiness;  // Called before reconnecting. May be empty.
};

// Works until stopped or idle, and reconnects whenever the connection is lost. Throws if the server rejects
// this client, or the client rejects the server.
void keep_dialling(const Dialler& dialler, const std::stop_token& stop);

}  // namespace hone
