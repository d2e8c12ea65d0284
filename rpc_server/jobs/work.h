// Inside the server: takes one job from the queue to its finished library.
#pragma once

#include "rpc_server/farm.h"
#include "rpc_server/jobs/admission.h"
#include "rpc_server/jobs/job.h"

namespace hone {

struct Work {
  v1::JobRequest request;
  StagedModel model;
  db::Job record;  // `setting.target` is empty until the job's device is chosen.
  double wait_seconds = 0;
  std::shared_ptr<Job> job = std::make_shared<Job>();
  std::optional<Workers> workers;      // Released while the job is queued.
  std::optional<StagedModel> samples;  // Under an error budget.
};

// Waits for a device and for its turn, and then tunes. Throws if the job fails or is stopped.
void carry_out(Farm& farm, Admission& admission, Work& work);

}  // namespace hone
