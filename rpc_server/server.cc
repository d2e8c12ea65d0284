#include "rpc_server/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <spdlog/spdlog.h>

#include <tuple>

#include "db/location.h"
#include "proto/certificates.h"
#include "proto/health.pb.h"
#include "rpc_server/services/http_server.h"
#include "rpc_server/services/services.h"

namespace hone {
namespace {

void check_exposure(const std::string& address, const std::string& flag, const ServerOptions& options) {
  if (parse_address(address, flag).is_loopback()) return;
  if (!options.has_tls()) {
    throw bad_input(
        flag + " " + address +
        " is not a loopback address, so it needs TLS and tokens: `hone certs` makes the files for "
        "--tls-cert and --tls-key, and `hone token create` the tokens");
  }
  if (!std::filesystem::exists(db::Tokens::file_of(options.log)) ||
      !Gate(options.log, true).has_valid_token()) {
    throw bad_input(flag + " " + address +
                    " needs tokens, and there are none; `hone token create NAME --role ROLE --db " +
                    options.log.string() + "` makes one");
  }
}

void check_tokens(const ServerOptions& options) {
  if (!options.durable || options.has_tls() || !db::Tokens::exist_for(options.log)) return;
  throw bad_input(
      "the log " + options.log.string() +
      " has tokens, which are sent only over TLS; give --tls-cert and --tls-key, which `hone certs` "
      "makes, or delete " +
      db::Tokens::file_of(options.log).string());
}

db::Log open_log(const ServerOptions& options) {
  if (options.durable) db::create_private(options.log);
  db::Log log = db::Log::open(options.log);
  if (options.durable) db::make_private(options.log);
  if (db::is_on_network(options.log)) {
    spdlog::warn("the log {} is on a network file system such as NFS, so each trial waits for its disk",
                 options.log.string());
  }
  return log;
}

std::shared_ptr<grpc::ServerCredentials> credentials_of(const ServerOptions& options, const Gate& gate) {
  if (!options.has_tls()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions tls;
  tls.pem_key_cert_pairs.push_back({read_file(options.key), read_file(options.certificate)});
  std::shared_ptr<grpc::ServerCredentials> credentials = grpc::SslServerCredentials(tls);
  credentials->SetAuthMetadataProcessor(gate.make_processor());
  return credentials;
}

std::string with_port(const std::string& address, int port) {
  return address.starts_with("unix:") ? address
                                      : address.substr(0, address.rfind(':') + 1) + std::to_string(port);
}

}  // namespace

struct Server::Parts {
  explicit Parts(const ServerOptions& options)
      : farm{options.limits, open_log(options), Store(options.store, options.limits),
             DevicePool(options.limits),
             Compilers({options.worker, options.limits.compiler_bytes,
                        options.has_tls() && !options.allow_unconfined})},
        gate(options.has_tls() || options.durable ? Gate(options.log, options.has_tls()) : Gate()),
        jobs(farm, options.durable) {}

  Farm farm;
  Gate gate;
  Jobs jobs;
  std::unique_ptr<grpc::Service> agents = make_agents_service(farm, gate);
  std::unique_ptr<grpc::Service> builders = make_builders_service(farm, gate);
  std::unique_ptr<grpc::Service> tuning = make_tuning_service(farm, jobs, gate);
  std::optional<HttpServer> http;
  std::unique_ptr<grpc::Server> server;
};

Server::Server(const ServerOptions& options) {
  if (options.has_tls()) check_server_certificate(options.certificate, options.key);
  check_exposure(options.address, "--listen", options);
  if (!options.http_address.empty()) check_exposure(options.http_address, "--http", options);
  check_tokens(options);
  parts_ = std::make_unique<Parts>(options);
  parts_->gate.set_port(parse_address(options.address, "--listen").port);
  if (!options.http_address.empty()) {
    http_address_ = with_port(options.http_address,
                              parts_->http.emplace(options, parts_->farm, parts_->jobs, parts_->gate).port());
  }

  prepare_grpc();
  grpc::EnableDefaultHealthCheckService(true);
  // gRPC's reflection describes only the protos that are linked in, so this pulls in the health service's.
  std::ignore = grpc::health::v1::HealthCheckRequest::descriptor();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(options.address, credentials_of(options, parts_->gate), &port);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 3 * kPingMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, kPingMilliseconds / 2);
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  builder.RegisterService(parts_->agents.get())
      .RegisterService(parts_->builders.get())
      .RegisterService(parts_->tuning.get());
  parts_->server = builder.BuildAndStart();
  if (!parts_->server) throw failure("cannot listen on " + options.address + "; is another server there?");
  for (const char* service : {"hone.v1.Agents", "hone.v1.Builders", "hone.v1.Tuning"})
    parts_->server->GetHealthCheckService()->SetServingStatus(service, true);
  parts_->gate.set_port(port);
  address_ = with_port(options.address, port);
}

// The shutdown's grace period lets watchers receive their jobs' last status.
Server::~Server() {
  parts_->server->GetHealthCheckService()->Shutdown();
  parts_->jobs.stop_all();
  parts_->server->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(100));
}

}  // namespace hone
