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
  std::string name;         // Empty for the host name.
  int64_t cores = 0;        // 0 for all usable cores.
  double idle_seconds = 0;  // Exit after this long without a job or a server. 0 for never.
  WorkerOptions workers;
};

// Compiles until it is stopped or idle. Throws if either side refuses the other.
void run_builder(const BuilderOptions& options, const std::stop_token& stop);

}  // namespace hone
