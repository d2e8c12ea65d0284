// Inside the server: what a job does, from its first trial to its library and its plan.
#pragma once

#include "rpc_server/jobs/work.h"

namespace hone {

// Runs the job and leaves it `done` in the log, or throws. The time and trials that `work.record` has already
// spent are deducted from the request's.
void run_tuning(Farm& farm, Workers& workers, DevicePool::Claim& claim, const Work& work);

}  // namespace hone
