// The gRPC settings and error conversions that clients and servers share.
#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/support/status.h>

#include <memory>
#include <string>

#include "proto/address.h"
#include "support/error.h"

namespace hone {

inline constexpr int kMaxMessageBytes = 64 << 20;

// Each end pings the other at this interval, and drops the connection if no answer comes within as long.
inline constexpr int kPingMilliseconds = 10'000;

// Keeps gRPC's own log off stderr, unless GRPC_VERBOSITY asks for it. Also keeps gRPC running until the
// process ends: after a large transfer, shutting it down waits up to 10 s for one of its pollers.
void prepare_grpc();

// Throws bad input if the address is not loopback and the endpoint has no TLS.
std::shared_ptr<grpc::Channel> open_channel(const Endpoint& endpoint);

grpc::Status status_of(const Error& error);

// Converts a failed call's status to an error for the user.
Error error_of(const grpc::Status& status, const Endpoint& endpoint);

}  // namespace hone
