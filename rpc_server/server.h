// The server: jobs, the device pool and the log, behind the services of proto/.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "rpc_server/limits.h"

namespace hone {

struct ServerOptions {
  std::string address;  // With port 0 it takes a free one.
  std::filesystem::path log;
  std::filesystem::path store;   // A folder, which is made if need be.
  std::filesystem::path worker;  // The program whose command `worker` compiles.
  Limits limits;
  // A durable server leaves its jobs for the next server when it stops, and guards its log and its address
  // from other accounts. Otherwise it serves one command on a private socket, and cancels its jobs when it
  // stops.
  bool durable = false;
  std::string http_address;  // Empty for no web pages.

  // With a certificate and a key, the server uses TLS and requires tokens. Without them it may listen only on
  // loopback, and its log must have no tokens.
  std::filesystem::path certificate;
  std::filesystem::path key;
  // With TLS the models are other people's, so workers must be confined unless this is set.
  bool allow_unconfined = false;

  bool has_tls() const { return !certificate.empty(); }
};

// Serves from its construction to its destruction.
class Server {
 public:
  explicit Server(const ServerOptions& options);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  const std::string& address() const { return address_; }
  const std::string& http_address() const { return http_address_; }

 private:
  struct Parts;

  std::unique_ptr<Parts> parts_;
  std::string address_;
  std::string http_address_;
};

}  // namespace hone
