// What the dashboard reads of the log. None of it takes longer as trials pile up.
#pragma once

#include "db/records.h"

namespace hone::db {

struct JobSummary {
  std::string id;
  std::string model;
  std::string options;
  Setting setting;
  std::string unit;
  std::string state;
  std::string error;
  std::string user;
  std::string started_at;
  std::optional<double> default_cost;
  std::optional<double> tuned_cost;
  int64_t trials = 0;
  int64_t failures = 0;
  std::optional<double> output_error;
  std::string name;
  std::string label;
  std::string size;
};

struct KernelSummary {
  Task task;
  PlanKernel kernel;
};

// Failed trials whose details differ only in their numbers.
struct Cause {
  std::string status;
  std::string detail;  // Of the newest.
  std::string task;
  int64_t count = 0;
};

// The id of the job that has this one, or else of the only one whose id starts so. Any other is bad input.
std::string complete_job_id(const Query& query, const std::string& start);
// " at batch=8, length=128" for a job's size, or nothing if it has none.
std::string at_size(const std::string& size);

int64_t count_jobs(const Query& query);
std::vector<JobSummary> newest_jobs(const Query& query, int64_t limit);
JobSummary summarize_job(const Query& query, const std::string& id);  // An unknown one is bad input.
std::vector<KernelSummary> kernels_of(const Query& query, const std::string& job);
// A region's covers are together, the cheapest first.
std::vector<PlanCover> covers_of(const Query& query, const std::string& job);
// Of a job under an error budget, in the model's order.
std::vector<PlanLayer> layers_of(const Query& query, const std::string& job, bool with_scales = false);
std::vector<TradeOff> trade_offs_of(const Query& query, const std::string& job);
// The job whose plan is the newest for this model and setting, or else the named one unless it is stale.
// Empty if there is none.
std::string planning_job(const Query& query, const std::string& model_hash, const std::string& options,
                         const Setting& setting, const std::string& named = "");
std::vector<Milestone> milestones_of(const Query& query, const std::string& job);

// Among each job's newest failures, and of so many in all. The commonest comes first.
inline constexpr int64_t kMostFailuresRead = 2000;
std::vector<Cause> causes_of_failure(const Query& query, const std::vector<JobSummary>& jobs);

}  // namespace hone::db
