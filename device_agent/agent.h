// The agent connects to a server, and measures the code that the server sends. The agent keeps no state, and
// loads no generated code itself.
#pragma once

#include <stop_token>
#include <string>

#include "device_agent/device.h"
#include "proto/address.h"

namespace hone {

struct AgentOptions {
  Endpoint server;
  std::string name;  // Empty for the host name.
  // Exit after this long with no job for the device's key, or with no server. 0 for never.
  double idle_seconds = 0;
};

// Works until stopped or idle, and reconnects whenever the connection is lost. Throws if the server rejects
// the agent, or the agent rejects the server.
void run_agent(const AgentOptions& options, Device& device, const std::stop_token& stop);

}  // namespace hone
