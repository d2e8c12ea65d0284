// What both ends of a gRPC connection set up alike.
#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/support/status.h>

#include <memory>
#include <string>

#include "proto/address.h"
#include "support/error.h"

namespace hone {

inline constexpr int kMaxMessageBytes = 64 << 20;

// Each end pings the other so often, and gives up on a connection that does not answer in as long again.
inline constexpr int kPingMilliseconds = 10'000;

// Keeps gRPC's own log off stderr, unless GRPC_VERBOSITY asks for it. Also keeps gRPC running until the
// process ends: after a large transfer, shutting it down waits up to 10 s for one of its pollers.
void prepare_grpc();

// An address beyond loopback without TLS is bad input.
std::shared_ptr<grpc::Channel> open_channel(const Endpoint& endpoint);

grpc::Status status_of(const Error& error);

// What a call that did not end with OK means to the user.
Error error_of(const grpc::Status& status, const Endpoint& endpoint);

}  // namespace hone
