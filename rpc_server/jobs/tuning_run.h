// Inside the server: what a job does, from its first trial to its library and its plan.
#pragma once

#include "rpc_server/jobs/work.h"

namespace hone {

// Leaves the job `done` in the log, or throws. It has what `record` leaves of the request's time and trials.
void run_tuning(Farm& farm, Workers& workers, DevicePool::Claim& claim, const Work& work);

}  // namespace hone
