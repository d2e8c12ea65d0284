// The server: jobs, the device pool and the log, behind the services of proto/.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace hone {

struct ServerOptions {
  std::string address;  // With port 0 it takes a free one.
  std::filesystem::path log;
  std::filesystem::path store;  // A folder, which is made if need be.
  std::vector<std::string> worker_command;
};

// Serves from its construction. Its destruction cancels the jobs that still run.
class Server {
 public:
  explicit Server(const ServerOptions& options);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  const std::string& address() const { return address_; }

 private:
  struct Parts;

  std::unique_ptr<Parts> parts_;
  std::string address_;
};

}  // namespace hone
