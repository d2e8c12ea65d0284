#include "rpc_server/services/http_server.h"

#include <httplib.h>

#include "proto/address.h"
#include "rpc_server/services/metrics.h"

namespace hone {

HttpServer::HttpServer(const ServerOptions& options, const Farm& farm, const Jobs& jobs, const Gate& gate)
    : server_(options.has_tls()
                  ? std::make_unique<httplib::SSLServer>(options.certificate.c_str(), options.key.c_str())
                  : std::make_unique<httplib::Server>()) {
  using Handled = httplib::Server::HandlerResponse;
  server_->set_payload_max_length(0);
  server_->set_keep_alive_timeout(1);
  // The default would let a second server share the port.
  server_->set_socket_options([](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  });
  server_->set_pre_routing_handler([&gate](const httplib::Request& request, httplib::Response& response) {
    const grpc::Status status = gate.check(request.path, request.get_header_value("Authorization"));
    if (status.ok() && request.method == "GET") return Handled::Unhandled;
    response.status = status.ok()                                                ? 405
                      : status.error_code() == grpc::StatusCode::UNAUTHENTICATED ? 401
                                                                                 : 403;
    response.set_content(status.error_message() + "\n", "text/plain");
    return Handled::Handled;
  });
  server_->Get("/metrics", [&farm, &jobs](const httplib::Request& /*request*/, httplib::Response& response) {
    response.set_content(render_metrics(farm, jobs), "text/plain; version=0.0.4");
  });

  const Address address = parse_address(options.http_address, "--http");
  port_ = address.port == 0                                   ? server_->bind_to_any_port(address.host)
          : server_->bind_to_port(address.host, address.port) ? address.port
                                                              : -1;
  if (port_ < 0) throw failure("cannot listen on " + options.http_address + "; is another server there?");
  thread_ = std::jthread([this] { server_->listen_after_bind(); });
  // Until it runs, a stop would be lost.
  while (!server_->is_running()) std::this_thread::yield();
}

HttpServer::~HttpServer() { server_->stop(); }

}  // namespace hone
