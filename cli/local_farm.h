// What `hone tune` starts when it has no --server: the same server on a private socket, and this machine's
// agent.
#pragma once

#include <filesystem>
#include <thread>

#include "rpc_server/server.h"
#include "support/files.h"
#include "support/subprocess.h"

namespace hone::cli {

class LocalFarm {
 public:
  // Returns once the agent has passed its self-test. `device_flags` are hone-agent's flags that select its
  // device.
  LocalFarm(const std::filesystem::path& log, std::vector<std::string> device_flags);

  const std::string& address() const { return server_.address(); }

 private:
  // Tells the user, once, that the agent is waiting for the machine's lock.
  void tell_of_waiting();

  std::vector<std::string> device_flags_;
  TemporaryFolder folder_;
  Server server_;
  Subprocess agent_;
  bool has_waited_ = false;
  std::jthread keeper_;  // Restarts the agent if a signal kills it.
};

}  // namespace hone::cli
