#include "rpc_server/services/statuses.h"

#include <algorithm>
#include <set>

#include "rpc_server/device_messages.h"

namespace hone {

std::vector<v1::DeviceStatus> statuses_of_devices(const Farm& farm) {
  std::vector<v1::DeviceStatus> statuses = farm.devices.statuses();
  std::ranges::move(farm.devices.departed(), std::back_inserter(statuses));
  std::set<std::string> listed;
  for (const v1::DeviceStatus& status : statuses) listed.insert(status.device().key());
  for (const db::Device& device : farm.log.devices()) {
    if (!listed.contains(device.key)) statuses.push_back(offline_status(device));
  }
  return statuses;
}

v1::JobStatus status_of_job(const Farm& farm, const Jobs& jobs, const std::string& id) {
  if (const std::shared_ptr<Job> job = jobs.find(id)) return job->status();
  v1::JobStatus status;
  describe_job(farm.log.require_job(id), status);
  return status;
}

}  // namespace hone
