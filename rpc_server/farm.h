// Inside the server: what all of a server's jobs and calls share.
#pragma once

#include <array>
#include <atomic>

#include "db/log.h"
#include "rpc_server/compiling/workers.h"
#include "rpc_server/devices/device_pool.h"
#include "rpc_server/jobs/cost_models.h"
#include "rpc_server/store.h"

namespace hone {

struct Farm {
  Limits limits;
  db::Log log;
  Store store;
  DevicePool devices;
  Compilers compilers;
  CostModels cost_models;
  std::stop_source stopping;

  // Since the server started.
  std::array<std::atomic<int64_t>, kTrialStatusNames.size()> trials_by_status{};
  std::array<std::atomic<int64_t>, db::kJobStates.size()> ended_jobs_by_state{};
};

}  // namespace hone
