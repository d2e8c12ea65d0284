// Inside the server: a client's calls, which ride out a server that restarts or a link that drops.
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

  // Shakes hands, so a server that is not there is an error at once.
  ClientConnection(Endpoint endpoint, std::stop_token stop);

  const v1::ServerFacts& facts() const { return facts_; }

  // Makes the call, again if the connection is lost, so it must be one that may be repeated.
  void call(const Work& work);
  // Makes it once, briefly, and whatever the stop says. After a stop, all such calls together get only a
  // moment, so that a frozen server does not hold up Ctrl-C.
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
