// The dashboard's queries. None of them slows down as the number of trials grows.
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
  std::string detail;  // This and `task` are from the newest such trial of the first job that has one.
  std::string task;
  int64_t count = 0;
};

// The job id that equals `start`, or else the only one with that prefix. None, or several, is bad input.
std::string complete_job_id(const Query& query, const std::string& start);
// " at batch=8, length=128" for a job's size, or nothing if it has none.
std::string at_size(const std::string& size);

int64_t count_jobs(const Query& query);
std::vector<JobSummary> newest_jobs(const Query& query, int64_t limit);
JobSummary summarize_job(const Query& query, const std::string& id);  // An unknown one is bad input.
std::vector<KernelSummary> kernels_of(const Query& query, const std::string& job);
// A region's covers are together, the cheapest first.
std::vector<PlanCover> covers_of(const Query& query, const std::string& job);
// The layers of a job under --max-error, in the model's order.
std::vector<PlanLayer> layers_of(const Query& query, const std::string& job, bool with_scales = false);
std::vector<TradeOff> trade_offs_of(const Query& query, const std::string& job);
// The id of the job whose plan a build uses: `named` if given, or else the newest for this model and setting.
// Empty if there is none, or if the named job is from another code generator.
std::string planning_job(const Query& query, const std::string& model_hash, const std::string& options,
                         const Setting& setting, const std::string& named = "");
std::vector<Milestone> milestones_of(const Query& query, const std::string& job);

// Groups the jobs' newest failed trials by cause, commonest first. Reads at most kMostFailuresRead in all.
inline constexpr int64_t kMostFailuresRead = 2000;
std::vector<Cause> causes_of_failure(const Query& query, const std::vector<JobSummary>& jobs);

}  // namespace hone::db
