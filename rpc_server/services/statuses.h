// Inside the server: the current status of devices and jobs, for both the RPCs and the dashboard.
#pragma once

#include "rpc_server/jobs/jobs.h"

namespace hone {

// The connected agents, then those that left recently, then the log's keys that have neither.
std::vector<v1::DeviceStatus> statuses_of_devices(const Farm& farm);

// An unknown job is bad input.
v1::JobStatus status_of_job(const Farm& farm, const Jobs& jobs, const std::string& id);

}  // namespace hone
