// The agent: dials a server, and measures what it is sent. It keeps no state, and loads no generated code
// itself.
#pragma once

#include <stop_token>
#include <string>

namespace hone {

// What is left empty describes this machine.
struct AgentOptions {
  std::string server;
  std::string name;
  std::string key;
  std::string target;
};

// Works until it is stopped, and dials again whenever the connection is lost. Throws if the server refuses
// it.
void run_agent(const AgentOptions& options, const std::stop_token& stop);

}  // namespace hone
