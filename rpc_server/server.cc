#include "rpc_server/server.h"

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "proto/address.h"
#include "rpc_server/services.h"

namespace hone {

struct Server::Parts {
  explicit Parts(const ServerOptions& options)
      : farm{db::Log::open(options.log), Store(options.store), {}, options.worker_command} {}

  Farm farm;
  Jobs jobs{farm};
  std::unique_ptr<grpc::Service> agents = make_agents_service(farm);
  std::unique_ptr<grpc::Service> tuning = make_tuning_service(farm, jobs);
  std::unique_ptr<grpc::Server> server;
};

Server::Server(const ServerOptions& options) : address_(options.address) {
  check_address(address_, "--listen");
  parts_ = std::make_unique<Parts>(options);
  parts_->farm.log.fail_abandoned_jobs();

  quieten_grpc();
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(address_, grpc::InsecureServerCredentials(), &port);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  builder.RegisterService(parts_->agents.get()).RegisterService(parts_->tuning.get());
  parts_->server = builder.BuildAndStart();
  if (!parts_->server) throw failure("cannot listen on " + address_ + "; is another server there?");
  if (!address_.starts_with("unix:"))
    address_ = address_.substr(0, address_.rfind(':') + 1) + std::to_string(port);
}

// Watchers get a moment to hear that their jobs were cancelled.
Server::~Server() {
  parts_->jobs.stop_all();
  parts_->server->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(100));
}

}  // namespace hone
