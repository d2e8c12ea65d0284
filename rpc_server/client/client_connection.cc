#include "rpc_server/client/client_connection.h"

#include <cstdio>

#include "proto/channel.h"
#include "proto/conversions.h"
#include "support/sleep.h"
#include "support/subprocess.h"
#include "support/version.h"

namespace hone {
namespace {

using namespace std::chrono_literals;

constexpr auto kBriefly = 20s;
constexpr auto kOnceStopped = 2s;
constexpr auto kPatience = 5min;

auto in(std::chrono::seconds wait) { return std::chrono::system_clock::now() + wait; }

bool is_lost(const grpc::Status& status) {
  return status.error_code() == grpc::StatusCode::UNAVAILABLE ||
         status.error_code() == grpc::StatusCode::CANCELLED ||
         status.error_code() == grpc::StatusCode::DEADLINE_EXCEEDED;
}

}  // namespace

ClientConnection::ClientConnection(Endpoint endpoint, std::stop_token stop)
    : endpoint_(std::move(endpoint)), stop_(std::move(stop)) {
  if (const grpc::Status status = shake_hands(); !status.ok()) throw error_of(status, endpoint_);
}

grpc::Status ClientConnection::attempt(const Work& work, const std::stop_token& stop,
                                       std::optional<Time> deadline) {
  grpc::ClientContext context;
  if (deadline) context.set_deadline(*deadline);
  const std::stop_callback cancel(stop, [&] { context.TryCancel(); });
  grpc::Status status = work(*stub_, &context);
  if (!status.ok() && stop.stop_requested()) throw interruption();
  return status;
}

// Opens a new channel each time, because an old one would wait out gRPC's own, longer, reconnect backoff.
grpc::Status ClientConnection::shake_hands() {
  stub_ = v1::Tuning::NewStub(open_channel(endpoint_));
  v1::Version own;
  own.set_protocol(kClientProtocol);
  own.set_hone_version(version());
  return attempt(
      [&](Stub& stub, grpc::ClientContext* context) { return stub.Handshake(context, own, &facts_); }, stop_,
      in(kBriefly));
}

void ClientConnection::call(const Work& work) {
  grpc::Status status = attempt(work, stop_, {});
  while (is_lost(status)) {
    std::fputs(("the connection to " + endpoint_.address + " is lost; dialling again\n").c_str(), stderr);
    const Deadline deadline = after(kPatience);
    for (double pause = 0.1; is_lost(status); pause = std::min(2 * pause, 2.0)) {
      if (after(0s) > deadline) throw error_of(status, endpoint_);
      if (!sleep_for(pause, stop_)) throw interruption();
      status = shake_hands();
    }
    if (status.ok()) status = attempt(work, stop_, {});
  }
  if (!status.ok()) throw error_of(status, endpoint_);
}

void ClientConnection::call_once(const Work& work) {
  if (stop_.stop_requested() && !last_deadline_) last_deadline_ = in(kOnceStopped);
  const grpc::Status status = attempt(work, {}, last_deadline_.value_or(in(kBriefly)));
  if (!status.ok()) throw error_of(status, endpoint_);
}

}  // namespace hone
