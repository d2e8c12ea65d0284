// What the log holds. Schedules and options are JSON text, which the log compares but does not interpret.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "support/trial.h"

namespace hone::db {

// A device key: a kind of device whose timings are interchangeable.
struct Device {
  std::string key;
  std::string description;  // The hardware, as "AMD EPYC 9654". Equal for all devices of one key.
  std::string target;       // The best target that it runs. Equal for all devices of one key.
  int64_t cores = 0;        // The most that any of its agents has reported as usable.
  std::string features;     // "avx2 fma avx512f".
  std::string caches;       // "L1d 48K, L2 1024K".
  std::string accelerator;  // Empty if the processor itself does the work. Equal for all devices of one key.
  std::string unit = "ns";  // The unit of its costs. Equal for all devices of one key.
};

struct Task {
  std::string key;
  std::string kind;
  std::string shape;
  std::string layout;
  int64_t flop = 0;
  std::string traits = "{}";
  std::string space;  // Its knobs as JSON, for the setting passed to record_tasks. Empty if unknown.
  int64_t bytes = 0;  // The total size of its operands. 0 if unknown.
};

// The conditions under which a cost is valid. Trials and winners are looked up by task and setting.
struct Setting {
  std::string device;
  std::string target;
  int64_t threads = 1;
  int64_t codegen_version = 0;
};

enum class JobState : uint8_t { queued, running, done, failed, cancelled };
inline constexpr std::array kJobStates{JobState::queued, JobState::running, JobState::done, JobState::failed,
                                       JobState::cancelled};
std::string_view name_of(JobState state);

struct Job {
  std::string id;     // From new_id().
  std::string model;  // Its file's name, for people.
  std::string model_hash;
  std::string options;  // The options that change the compiled model. Equal options must have equal text.
  std::string name;     // The library's.
  Setting setting;
  std::string unit = "ns";
  std::string hone_version;
  JobState state = JobState::queued;
  std::string user;  // Its owner.
  int64_t priority = 0;
  // What a server needs to resume the job. Without it, the job dies with its process.
  std::string request;
  double spent_seconds = 0;

  // Filled in by the log.
  std::string error;
  std::optional<double> default_cost;
  std::optional<double> tuned_cost;
  std::string started_at;
  int64_t trials = 0;
  std::optional<double> output_error;  // The measured error, under --max-error.
  std::string finished_at;

  // Set by the caller, like the first group of fields.
  std::string label;  // The user's note, from --label.
  // The dynamic dimensions at which its costs were timed, as a JSON object. Empty if the model has none.
  std::string size;
  std::optional<double> max_regression;  // As a fraction.
};

// Starts the detail of a trial that failed in the whole model, though its kernel passed alone.
inline constexpr std::string_view kInWholeModel = "in the whole model: ";

// A trial's setting, unit and hone version are those of its job.
struct Trial {
  std::string id;  // From new_id(), once for each attempt.
  std::string job;
  std::string task;
  std::string agent;
  std::string schedule;
  std::string code_hash;
  Verdict verdict;
  std::optional<double> baseline_cost;
  std::optional<double> relative_cost;  // Cost over the default's, with the machine's drift divided out.
};

struct Winner {
  std::string task;
  std::string schedule;
  double cost = 0;
};

// A schedule that was measured for some task in some setting.
struct Precedent {
  std::string task;
  std::string kind;
  std::string traits;
  Setting setting;
  std::string schedule;
  double cost = 0;  // A winner's cost, or a trial's relative cost.
};

struct PlanKernel {
  std::string task;
  std::vector<std::string> nodes;
  int64_t count = 0;
  std::string schedule;
  std::string source;  // "tuned", "transferred" or "default".
  std::optional<double> cost;
  std::optional<double> default_cost;
  std::optional<double> least_cost;  // The roofline: the cost at the device's peak flop rate.
  std::string loops;                 // An outline of its loop nest.
};

// One way to compute a region of the model: the one that the plan chose, or one that it beat.
struct PlanCover {
  std::string region;
  std::string shape;  // The region's shape.
  int64_t count = 0;  // How often the region occurs in the model.
  std::string cover;
  bool is_chosen = false;
  bool is_default = false;
  std::optional<double> cost;  // For one run of the region: the sum of its tasks' own timings.
  // Set if the choice was close, and so was timed inside the whole model.
  std::optional<double> cost_in_model;
};

// The precision that an error budget chose for one of the model's layers.
struct PlanLayer {
  std::string layer;
  std::string shape;
  std::string precision;
  double error = 0;  // The model's error with only this layer changed.
  double cost = 0;   // Untuned, like float_cost.
  double float_cost = 0;
  std::string scales = "{}";
};

// A point on the curve of cost against error: one choice of precisions, with the model's untuned cost.
struct TradeOff {
  double cost = 0;
  double error = 0;
  bool is_measured = false;
};

// What a job under an error budget adds to its plan.
struct Precisions {
  std::vector<PlanLayer> layers;
  std::vector<TradeOff> trade_offs;
  std::optional<double> output_error;
};

// A point on a job's progress curve: the summed cost of its best kernels after `seconds` of tuning.
struct Milestone {
  double seconds = 0;
  double cost = 0;
};

// Every choice in the library that a job shipped.
struct Plan {
  Job job;
  std::vector<PlanKernel> kernels;
  std::vector<PlanCover> covers;
};

// The answer to a query. A blob is given as hexadecimal text.
using Cell = std::variant<std::monostate, int64_t, double, std::string>;
struct Table {
  std::vector<std::string> columns;
  std::vector<std::vector<Cell>> rows;
};

// Runs a statement that only reads, on a file or through a server.
using Query = std::function<Table(const std::string& sql)>;

struct QueryLimits {
  std::optional<int64_t> rows;
  std::optional<double> seconds;
  std::optional<int64_t> bytes;
};

// How many records of each type: "device", "trial"...
using Counts = std::vector<std::pair<std::string, int64_t>>;

// Which records an export holds.
struct Selection {
  // Only the plans and winners, with the trials of any of their schedules that has failed.
  bool best = false;
  std::vector<std::string> jobs;  // Empty for all.
};

// Which losing trials to delete. It must have a scope: an age, jobs, or `all`.
struct Pruning {
  double older_than_seconds = 0;
  std::vector<std::string> jobs;
  bool all = false;
  bool dry_run = false;
};

// 16 random hexadecimal digits, so that ids from different logs do not collide.
std::string new_id();

}  // namespace hone::db
