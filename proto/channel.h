// What both ends of a gRPC connection set up alike.
#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/support/status.h>

#include <memory>
#include <string>

#include "support/error.h"

namespace hone {

inline constexpr int kMaxMessageBytes = 64 << 20;

// Keeps gRPC's own log off stderr, unless GRPC_VERBOSITY asks for it.
void quieten_grpc();

std::shared_ptr<grpc::Channel> open_channel(const std::string& address);

grpc::Status status_of(const Error& error);

// Throws the error that a call to the server at `address` ended with, if any.
void check_status(const grpc::Status& status, const std::string& address);

}  // namespace hone
