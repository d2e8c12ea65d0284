// The agent: dials a server, and measures what it is sent. It keeps no state, and loads no generated code
// itself.
#pragma once

#include <stop_token>
#include <string>

#include "device_agent/device.h"
#include "proto/address.h"

namespace hone {

struct AgentOptions {
  Endpoint server;
  std::string name;         // Empty for the host's.
  double idle_seconds = 0;  // How long it stays with no job for its key, or with no server. 0 for ever.
};

// Works until it is stopped or idle, and dials again whenever the connection is lost. Throws if it and the
// server refuse each other.
void run_agent(const AgentOptions& options, Device& device, const std::stop_token& stop);

}  // namespace hone
