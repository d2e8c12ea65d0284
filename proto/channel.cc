#include "proto/channel.h"

#include <grpc/grpc.h>
#include <grpc/support/log.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/version_info.h>

#include <cstdlib>
#include <mutex>

#include "support/version.h"

// From this version on, gRPC logs through Abseil.
#if GRPC_CPP_VERSION_MINOR >= 65
#include <absl/log/globals.h>
#endif

namespace hone {
namespace {

// gRPC reports all of these causes as UNAVAILABLE, and only its message tells them apart.
Error unreachable(const std::string& cause, const Endpoint& endpoint) {
  const auto says = [&](const char* words) { return cause.find(words) != std::string::npos; };
  const std::string server = "the server at " + endpoint.address;
  if (says("certificate verify failed"))
    return bad_input("the certificate of " + server + " is not signed by the one in --ca, or has expired");
  if (says("is not in peer certificate"))
    return bad_input("the certificate of " + server +
                     " is for another name; `hone certs` makes one for this");
  if (says("wrong version number")) return bad_input(server + " has no TLS; leave out --ca");
  const bool may_want_tls = endpoint.authority.empty() && (says("Socket closed") || says("reset by peer"));
  return failure("cannot reach a server at " + endpoint.address +
                 (says("DNS resolution failed") ? "; its name is unknown"
                  : may_want_tls                ? "; if it has TLS, give --ca and a token"
                                                : "; is `hone serve` running there?"));
}

}  // namespace

void prepare_grpc() {
  if (secure_getenv("GRPC_VERBOSITY") == nullptr) {
#if GRPC_CPP_VERSION_MINOR >= 65
    absl::SetMinLogLevel(absl::LogSeverityAtLeast::kInfinity);
#else
    gpr_set_log_function([](gpr_log_func_args* /*entry*/) {});
#endif
  }
  static std::once_flag started;
  std::call_once(started, grpc_init);
}

std::shared_ptr<grpc::Channel> open_channel(const Endpoint& endpoint) {
  const bool stays_here = parse_address(endpoint.address, "--server").is_loopback();
  if (!stays_here && endpoint.authority.empty()) {
    throw bad_input("--server " + endpoint.address +
                    " is not a loopback address, so it needs TLS; give the farm's ca.pem with --ca");
  }
  prepare_grpc();
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kPingMilliseconds);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingMilliseconds);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  auto credentials = endpoint.authority.empty()
                         ? grpc::InsecureChannelCredentials()
                         : grpc::SslCredentials({.pem_root_certs = endpoint.authority});
  if (!endpoint.authority.empty() && !endpoint.token.empty())
    credentials =
        grpc::CompositeChannelCredentials(credentials, grpc::AccessTokenCredentials(endpoint.token));
  return grpc::CreateCustomChannel(endpoint.address, credentials, arguments);
}

grpc::Status status_of(const Error& error) {
  // A status's message travels in a header, and gRPC drops a call whose headers exceed 8 KB.
  constexpr size_t kLongest = 2400;
  const std::string message = error.what();
  const auto code = error.fault() == Fault::bad_input     ? grpc::StatusCode::INVALID_ARGUMENT
                    : error.fault() == Fault::interrupted ? grpc::StatusCode::CANCELLED
                                                          : grpc::StatusCode::INTERNAL;
  return {code, message.size() > kLongest ? message.substr(0, kLongest) + "..." : message};
}

Error error_of(const grpc::Status& status, const Endpoint& endpoint) {
  const std::string server = "the server at " + endpoint.address;
  switch (status.error_code()) {
    case grpc::StatusCode::INVALID_ARGUMENT:
    case grpc::StatusCode::UNAUTHENTICATED:
    case grpc::StatusCode::PERMISSION_DENIED: return bad_input(status.error_message());
    case grpc::StatusCode::CANCELLED: return failure(server + " has stopped");
    case grpc::StatusCode::DEADLINE_EXCEEDED: return failure(server + " does not answer");
    case grpc::StatusCode::UNIMPLEMENTED:
      return failure(server + " is no hone server, or is older than this hone " + version());
    case grpc::StatusCode::UNAVAILABLE: return unreachable(status.error_message(), endpoint);
    default: return failure(status.error_message());
  }
}

}  // namespace hone
