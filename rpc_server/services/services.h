// Inside the server: the gRPC services, each in the file of its name.
#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "proto/channel.h"
#include "rpc_server/jobs/jobs.h"
#include "rpc_server/services/gate.h"

namespace hone {

std::unique_ptr<grpc::Service> make_agents_service(Farm& farm, const Gate& gate);
std::unique_ptr<grpc::Service> make_builders_service(Farm& farm, const Gate& gate);
std::unique_ptr<grpc::Service> make_tuning_service(Farm& farm, Jobs& jobs, const Gate& gate);

// Runs a call's work if the gate admits its caller, and turns what that throws into the call's status.
inline grpc::Status answer(const Gate& gate, const grpc::ServerContext& context,
                           const std::function<void()>& work) {
  try {
    const grpc::Status status = gate.admit(context);
    if (status.ok()) work();
    return status;
  } catch (const db::Forbidden& error) {
    return {grpc::StatusCode::PERMISSION_DENIED, error.what()};
  } catch (const Error& error) {
    return status_of(error);
  } catch (const std::exception& error) {
    return status_of(failure(error.what()));
  }
}

}  // namespace hone
