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
  // Returns once the agent has passed its self-test. It emulates `emulated`, unless that is empty.
  LocalFarm(const std::filesystem::path& log, std::string emulated);

  const std::string& address() const { return server_.address(); }

 private:
  std::string emulated_;
  TemporaryFolder folder_;
  Server server_;
  Subprocess agent_;
  std::jthread keeper_;  // Starts the agent again if it dies.
};

}  // namespace hone::cli
