#include "rpc_server/services/http_server.h"

#include <httplib.h>
#include <openssl/evp.h>

#include <algorithm>

#include "dashboard/pages.h"
#include "proto/address.h"
#include "rpc_server/services/metrics.h"
#include "rpc_server/services/statuses.h"

namespace hone {
namespace {

// Converts HTTP Basic authentication, which browsers use, to a bearer token. The password is the token.
std::string as_bearer(const std::string& authorization) {
  constexpr std::string_view kBasic = "Basic ";
  if (!authorization.starts_with(kBasic)) return authorization;
  const std::vector<unsigned char> encoded(authorization.begin() + kBasic.size(), authorization.end());
  std::vector<unsigned char> decoded(encoded.size() + 1);
  if (EVP_DecodeBlock(decoded.data(), encoded.data(), static_cast<int>(encoded.size())) < 0) return "";
  const std::string pair(decoded.begin(), std::ranges::find(decoded, 0));
  return "Bearer " + pair.substr(pair.find(':') + 1);
}

// Whether the Host header names loopback. Without tokens, this is the only defence against DNS rebinding.
bool names_loopback(const std::string& host) {
  const bool has_port = host.find(':', host.starts_with('[') ? host.find(']') : 0) != std::string::npos;
  try {
    const Address address = parse_address(has_port ? host : host + ":80", "Host");
    return !address.host.empty() && address.is_loopback();
  } catch (const Error&) {
    return false;
  }
}

grpc::Status admit(const httplib::Request& request, const Gate& gate, bool has_tls) {
  if (!has_tls && !names_loopback(request.get_header_value("Host")))
    return {grpc::StatusCode::PERMISSION_DENIED,
            "without TLS, this server answers only to localhost and loopback addresses"};
  // /metrics is open to other accounts: it has only counts, and Prometheus runs under its own account.
  if (request.path != "/metrics") {
    if (grpc::Status status = gate.check_account(request.remote_port, request.local_port); !status.ok())
      return status;
  }
  return gate.check(request.path, as_bearer(request.get_header_value("Authorization")));
}

void send_page(httplib::Response& response, const std::function<std::string()>& render) {
  try {
    response.set_content(render(), "text/html; charset=utf-8");
  } catch (const Error& error) {
    response.status = error.fault() == Fault::bad_input ? 404 : 500;
    response.set_content(std::string(error.what()) + "\n", "text/plain; charset=utf-8");
  }
}

}  // namespace

HttpServer::HttpServer(const ServerOptions& options, const Farm& farm, const Jobs& jobs, const Gate& gate)
    : server_(options.has_tls()
                  ? std::make_unique<httplib::SSLServer>(options.certificate.c_str(), options.key.c_str())
                  : std::make_unique<httplib::Server>()) {
  using Handled = httplib::Server::HandlerResponse;
  server_->set_payload_max_length(0);
  server_->set_keep_alive_timeout(1);
  // httplib's default socket options would let a second server share the port.
  server_->set_socket_options([](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  });
  server_->set_default_headers(
      {{"Content-Security-Policy", std::string(dashboard::kContentPolicy) + "; frame-ancestors 'none'"},
       {"X-Content-Type-Options", "nosniff"},
       {"Cache-Control", "no-store"}});
  server_->set_pre_routing_handler(
      [&gate, has_tls = options.has_tls()](const httplib::Request& request, httplib::Response& response) {
        const grpc::Status status = admit(request, gate, has_tls);
        if (status.ok() && request.method == "GET") return Handled::Unhandled;
        response.status = status.ok()                                                ? 405
                          : status.error_code() == grpc::StatusCode::UNAUTHENTICATED ? 401
                                                                                     : 403;
        if (response.status == 401)
          response.set_header("WWW-Authenticate",
                              R"(Basic realm="hone: any name, and your token as the password")");
        response.set_content(status.error_message() + "\n", "text/plain");
        return Handled::Handled;
      });
  server_->Get("/metrics", [&farm, &jobs](const httplib::Request& /*request*/, httplib::Response& response) {
    response.set_content(render_metrics(farm, jobs), "text/plain; version=0.0.4");
  });
  const dashboard::Sources sources{
      [&farm](const std::string& sql) { return farm.log.query(sql); },
      [&farm] { return statuses_of_devices(farm); },
      [&farm, &jobs](const std::string& id) { return status_of_job(farm, jobs, id); }};
  server_->Get("/", [sources](const httplib::Request& /*request*/, httplib::Response& response) {
    send_page(response, [&] { return dashboard::overview_page(sources); });
  });
  server_->Get("/jobs/([^/]{1,100})",
               [sources](const httplib::Request& request, httplib::Response& response) {
                 send_page(response, [&] { return dashboard::job_page(sources, request.matches[1]); });
               });

  const Address address = parse_address(options.http_address, "--http");
  if (address.host.empty()) throw bad_input("--http takes HOST:PORT, and no Unix socket");
  port_ = address.port == 0                                   ? server_->bind_to_any_port(address.host)
          : server_->bind_to_port(address.host, address.port) ? address.port
                                                              : -1;
  if (port_ < 0) throw failure("cannot listen on " + options.http_address + "; is another server there?");
  thread_ = std::jthread([this] { server_->listen_after_bind(); });
  // httplib ignores a stop() that comes before the server is running.
  while (!server_->is_running()) std::this_thread::yield();
}

HttpServer::~HttpServer() { server_->stop(); }

}  // namespace hone
