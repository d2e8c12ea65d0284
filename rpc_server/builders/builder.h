// The builder: dials a server, and compiles the candidates that it is sent. It keeps no state, and sees no
// model.
#pragma once

#include <stop_token>
#include <string>

#include "proto/address.h"
#include "rpc_server/compiling/compilers.h"

namespace hone {

struct BuilderOptions {
  Endpoint server;
  std::string name;         // Empty for the host's.
  int64_t cores = 0;        // 0 for all that it may use.
  double idle_seconds = 0;  // How long it stays while the server has no job, or is not there. 0 for ever.
  WorkerOptions workers;
};

// Works until it is stopped or idle. Throws if it and the server refuse each other.
void run_builder(const BuilderOptions& options, const std::stop_token& stop);

}  // namespace hone
