// Inside the server: a client's connection, which retries calls across a server restart or a dropped link.
#pragma once

#include <functional>
#include <optional>
#include <stop_token>

#include "proto/address.h"
#include "proto/tuning.grpc.pb.h"

namespace hone {

class ClientConnection {
 public:
  using Stub = v1::Tuning::Stub;
  using Work = std::function<grpc::Status(Stub&, grpc::ClientContext*)>;

  // Does the handshake, so an unreachable server is an error at once.
  ClientConnection(Endpoint endpoint, std::stop_token stop);

  const v1::ServerFacts& facts() const { return facts_; }

  // Makes the call, and retries it if the connection is lost, so it must be idempotent.
  void call(const Work& work);
  // Makes the call once, with a short deadline, even after a stop. After a stop, all such calls share one
  // 2-second deadline, so that a frozen server does not hold up Ctrl-C.
  void call_once(const Work& work);

 private:
  using Time = std::chrono::system_clock::time_point;

  grpc::Status attempt(const Work& work, const std::stop_token& stop, std::optional<Time> deadline);
  grpc::Status shake_hands();

  Endpoint endpoint_;
  std::stop_token stop_;
  std::unique_ptr<Stub> stub_;
  v1::ServerFacts facts_;
  std::optional<Time> last_deadline_;
};

}  // namespace hone
