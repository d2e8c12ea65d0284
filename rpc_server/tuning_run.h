// Inside this folder: what a job does, from its first trial to its library and its plan.
#pragma once

#include "db/log.h"
#include "rpc_server/device_pool.h"
#include "rpc_server/job.h"
#include "rpc_server/workers.h"

namespace hone {

// What all of a server's jobs share.
struct Farm {
  db::Log log;
  Store store;
  DevicePool devices;
  std::vector<std::string> worker_command;
};

// Leaves the job `done` in the log, or throws. Its time counts from `start_seconds`, on the tuner's steady
// clock.
void run_tuning(Farm& farm, Workers& workers, const db::Job& record, const v1::JobRequest& request,
                double start_seconds, Job& job);

}  // namespace hone
