// Inside the server: the server's web pages, under the same rules on TLS and tokens as its calls.
#pragma once

#include <memory>
#include <thread>

#include "rpc_server/jobs/jobs.h"
#include "rpc_server/server.h"
#include "rpc_server/services/gate.h"

namespace httplib {
class Server;
}

namespace hone {

// Serves from its construction.
class HttpServer {
 public:
  HttpServer(const ServerOptions& options, const Farm& farm, const Jobs& jobs, const Gate& gate);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  int port() const { return port_; }

 private:
  std::unique_ptr<httplib::Server> server_;
  int port_ = 0;
  std::jthread thread_;
};

}  // namespace hone
