#include "proto/channel.h"

#include <grpc/support/log.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <cstdlib>

#include "proto/address.h"

namespace hone {

void quieten_grpc() {
  if (secure_getenv("GRPC_VERBOSITY") == nullptr) gpr_set_log_function([](gpr_log_func_args* /*entry*/) {});
}

std::shared_ptr<grpc::Channel> open_channel(const std::string& address) {
  check_address(address, "--server");
  quieten_grpc();
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

grpc::Status status_of(const Error& error) {
  // A message travels in a header, and gRPC drops a call whose headers pass 8 KB.
  constexpr size_t kLongest = 2400;
  const std::string message = error.what();
  const auto code = error.fault() == Fault::bad_input     ? grpc::StatusCode::INVALID_ARGUMENT
                    : error.fault() == Fault::interrupted ? grpc::StatusCode::CANCELLED
                                                          : grpc::StatusCode::INTERNAL;
  return {code, message.size() > kLongest ? message.substr(0, kLongest) + "..." : message};
}

void check_status(const grpc::Status& status, const std::string& address) {
  switch (status.error_code()) {
    case grpc::StatusCode::OK: return;
    case grpc::StatusCode::INVALID_ARGUMENT: throw bad_input(status.error_message());
    case grpc::StatusCode::CANCELLED: throw Error(Fault::interrupted, "interrupted");
    case grpc::StatusCode::UNAVAILABLE:
      throw failure("cannot reach a server at " + address + "; is `hone serve` running there?");
    default: throw failure(status.error_message());
  }
}

}  // namespace hone
