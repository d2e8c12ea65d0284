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

// Interchangeable devices.
struct Device {
  std::string key;
  std::string description;  // The hardware, as "AMD EPYC 9654". Equal for all devices of one key.
  std::string target;       // The most that it runs. Equal for all devices of one key.
  int64_t cores = 0;        // Usable ones, as last reported: a container or `taskset` changes them.
  std::string features;     // "avx2 fma avx512f".
  std::string caches;       // "L1d 48K, L2 1024K".
  std::string accelerator;  // Empty if the processor itself does the work. Equal for all devices of one key.
  std::string unit = "ns";  // Of its costs. Equal for all devices of one key.
};

struct Task {
  std::string key;
  std::string kind;
  std::string shape;
  std::string layout;
  int64_t flop = 0;
  std::string traits = "{}";
  std::string space;  // In the setting that it is recorded with. Empty if unknown.
  int64_t bytes = 0;  // Of its operands. 0 if unknown.
};

// The conditions under which a cost holds. With a task, it is the key of every record.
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
  std::string options;  // Those that change the compiled model. Equal options must have equal text.
  std::string name;     // The library's.
  Setting setting;
  std::string unit = "ns";
  std::string hone_version;
  JobState state = JobState::queued;
  std::string user;  // Its owner.
  int64_t priority = 0;
  std::string
      request;  // What a server needs to take the job up again. Without it, a job dies with its process.
  double spent_seconds = 0;

  // Filled in by the log.
  std::string error;
  std::optional<double> default_cost;
  std::optional<double> tuned_cost;
  std::string started_at;
  int64_t trials = 0;
  std::optional<double> output_error;  // Under an error budget.
  std::string finished_at;

  // Given to the log, as the first fields are.
  std::string label;  // The user's own words.
  std::string
      size;  // That its costs are for, as a JSON object of its dynamic dimensions. Empty if it has none.
  std::optional<double> max_regression;  // As a fraction.
};

// Starts the detail of a trial that failed in the whole model, though its kernel passed alone.
inline constexpr std::string_view kInWholeModel = "in the whole model: ";

// Its setting, unit and version are its job's.
struct Trial {
  std::string id;  // From new_id(), once for each attempt.
  std::string job;
  std::string task;
  std::string agent;
  std::string schedule;
  std::string code_hash;
  Verdict verdict;
  std::optional<double> baseline_cost;
  std::optional<double> relative_cost;  // To the default's, free of the machine's drift.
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
  double cost = 0;  // Of a trial, its relative cost.
};

struct PlanKernel {
  std::string task;
  std::vector<std::string> nodes;
  int64_t count = 0;
  std::string schedule;
  std::string source;  // "tuned", "transferred" or "default".
  std::optional<double> cost;
  std::optional<double> default_cost;
  std::optional<double> least_cost;  // That the device's peak of arithmetic allows.
  std::string loops;                 // In outline.
};

// One way to compute a region of the model: the one that the plan chose, or one that it beat.
struct PlanCover {
  std::string region;
  std::string shape;  // Of the region.
  int64_t count = 0;  // Likewise.
  std::string cover;
  bool is_chosen = false;
  bool is_default = false;
  std::optional<double> cost;           // Of one use, as the sum of its tasks' own timings.
  std::optional<double> cost_in_model;  // If it was close, and so was timed inside the whole model.
};

// The precision that an error budget chose for one of the model's layers.
struct PlanLayer {
  std::string layer;
  std::string shape;
  std::string precision;
  double error = 0;  // Of the model, with only this layer changed.
  double cost = 0;   // Untuned, as is the next.
  double float_cost = 0;
  std::string scales = "{}";
};

// One choice of precisions that a job weighed, with the model's untuned cost.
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

// The sum of a job's best kernels, after so much of its time.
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
  bool best = false;              // Only the plans and the winners, with any trials that speak against them.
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
