// Inside the server: devices and jobs as they are now, for its calls and its pages alike.
#pragma once

#include "rpc_server/jobs/jobs.h"

namespace hone {

// The agents, and then the log's keys that have none.
std::vector<v1::DeviceStatus> statuses_of_devices(const Farm& farm);

// An unknown job is bad input.
v1::JobStatus status_of_job(const Farm& farm, const Jobs& jobs, const std::string& id);

}  // namespace hone
