// Inside the server: the gRPC services, each in the file of its name.
#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "proto/channel.h"
#include "rpc_server/jobs/jobs.h"
#include "rpc_server/services/gate.h"

namespace hone {

std::unique_ptr<grpc::Service> make_agents_service(Farm& farm, const Gate& gate);
std::unique_ptr<grpc::Service> make_tuning_service(Farm& farm, Jobs& jobs, const Gate& gate);

// Runs a call's work, and turns what it throws into the call's status.
inline grpc::Status answer(const std::function<void()>& work) {
  try {
    work();
    return grpc::Status::OK;
  } catch (const Error& error) {
    return status_of(error);
  } catch (const std::exception& error) {
    return status_of(failure(error.what()));
  }
}

}  // namespace hone
