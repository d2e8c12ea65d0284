// Inside the server: what a job under --max-error does before its search, and after it.
#pragma once

#include "rpc_server/farm.h"

namespace hone {

// The job's services, for the stages before and after the search.
struct JobControls {
  // Times whole-model libraries side by side. Their outputs may differ by `noise` times their spread, or by
  // what their own rounding explains.
  std::function<tuner::Measured(Order, double noise)> measure_model;
  std::function<double()> clock;
  std::function<void(const char*)> set_activity;
  std::function<void(const std::string&)> note;
};

// The whole model's cost, untuned and tuned.
struct ModelCosts {
  double plain = 0;
  double tuned = 0;
};

class ErrorBudget {
 public:
  ErrorBudget(Workers& workers, const db::Job& record, const StagedModel& samples, JobControls job);

  // Chooses each layer's precision, in its share of the job's time, and makes the workers adopt them.
  void choose(double job_seconds);

  double limit() const { return limit_; }
  // The estimated seconds that `error_of` and `time_beside_stored` will take.
  double closing_seconds() const { return closing_seconds_; }

  // The error, on the held-out samples, of a library with the chosen precisions. If the server cannot run the
  // target's code, this returns the error that `choose` measured for those precisions.
  double error_of(const std::filesystem::path& library);
  // Times the library beside the untuned model in its stored precision. If they cannot be timed together,
  // `tuned_cost` stands for the library's cost.
  ModelCosts time_beside_stored(const std::filesystem::path& library, double tuned_cost);

  db::Precisions precisions(double error) const { return {chosen_.layers, chosen_.trade_offs, error}; }

 private:
  tuner::Measured time_together(const std::vector<worker::BuiltLibrary>& libraries);
  worker::Study::Timings time_steps(const std::vector<worker::BuiltLibrary>& libraries);
  void take(const worker::StudyReply& choice);

  Workers& workers_;
  const db::Job& record_;
  const StagedModel& samples_;
  JobControls job_;
  double limit_;
  TemporaryFolder scratch_;
  worker::BuiltLibrary stored_;
  double stored_cost_ = 0;
  double closing_seconds_ = 0;
  db::Precisions chosen_;
};

}  // namespace hone
