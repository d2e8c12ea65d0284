// Inside the server: one job's way from the queue to its library.
#pragma once

#include "rpc_server/farm.h"
#include "rpc_server/jobs/admission.h"
#include "rpc_server/jobs/job.h"

namespace hone {

struct Work {
  v1::JobRequest request;
  StagedModel model;
  db::Job record;  // Its setting has no target while its device is open.
  double wait_seconds = 0;
  std::shared_ptr<Job> job = std::make_shared<Job>();
  std::optional<Workers> workers;      // Given up while it is queued.
  std::optional<StagedModel> samples;  // Under an error budget.
};

// Waits for a device and for its turn, and then tunes. Throws if the job fails or is stopped.
void carry_out(Farm& farm, Admission& admission, Work& work);

}  // namespace hone
