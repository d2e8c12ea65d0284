// Searches for each region's cheapest cover and each task's fastest schedule, within one budget for the
// model.
//
// The tuner reaches the world only through the interfaces here, and what they throw passes through `tune`. It
// keeps as many batches under way as the measurer's width, so only the builder and `measure` are called from
// several threads at once, and with a width of one, building never overlaps timing.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "compiler/library/compilation.h"
#include "compiler/schedules/space/space.h"
#include "support/sleep.h"
#include "support/trial.h"

namespace hone::tuner {

struct Built {
  std::string object;              // Equal code gives equal bytes.
  std::string error;               // If not empty, why there is no object.
  bool is_machines_fault = false;  // The compiler ran out of memory or time, so no trial is logged.
  bool is_draft = false;           // From an untrusted compiler, so the object may be any bytes.
};

class Builder {
 public:
  virtual ~Builder() = default;

  // One result for each schedule. They may be built in parallel.
  virtual std::vector<Built> build(const TaskSummary& task, std::span<const Schedule> schedules) = 0;

  // Like `build`, but some results may be drafts: code from a compiler that is not trusted. A draft may be
  // logged as a trial that passed. The schedule is rebuilt with `build` before a failure is held against it,
  // and before it is logged as a winner.
  virtual std::vector<Built> draft(const TaskSummary& task, std::span<const Schedule> schedules) {
    return build(task, schedules);
  }
};

struct Measured {
  std::vector<Verdict> verdicts;  // One for each object, or none if it was refused or ran out of time.
  std::string refusal;  // If not empty, why nothing of this task can be measured. It keeps its default.
  std::string agent;    // The agent that measured.
};

class Measurer {
 public:
  virtual ~Measurer() = default;

  // Checks the objects and times them side by side on one device. The first is the one to beat.
  virtual Measured measure(const TaskSummary& task, std::span<const std::string> objects, Effort effort) = 0;

  // Like `measure`, where some objects are drafts. It may refuse at the first doubt, without blaming a
  // device, and is then asked again with trusted code.
  virtual Measured measure_drafts(const TaskSummary& task, std::span<const std::string> objects,
                                  Effort effort) {
    return measure(task, objects, effort);
  }

  // How many batches must be in flight, at present, to keep the devices busy.
  virtual int64_t width() const { return 1; }
};

// The first measurement of a schedule. Timing it again is not a trial, and is recorded only if it then fails.
struct Trial {
  Schedule schedule;
  std::string code_hash;  // Of the object; empty if it did not build.
  Verdict verdict;
  std::optional<double> baseline_cost;  // The incumbent's, timed beside it.
  std::optional<double> relative_cost;  // Cost over the default's, chained through the incumbents.
  std::string agent;                    // Empty if it did not build.
};

struct Winner {
  Schedule schedule;
  double cost = 0;
};

struct Recollection {
  std::vector<Trial> trials;     // Of this task on this kind of device, oldest first.
  std::optional<Winner> winner;  // The last one recorded.
};

// A trial of any task, to learn from. Where it ran elsewhere, its traits say how that machine differs from
// this one.
struct Example {
  std::string kind;
  Traits traits;
  Schedule schedule;
  double relative_cost = 1;
};

inline constexpr int64_t kMostExamples = 20'000;

class History {
 public:
  virtual ~History() = default;

  virtual Recollection recall(const TaskSummary& task) = 0;
  // In the task's space: what won for similar tasks or on other devices, likeliest first.
  virtual std::vector<Schedule> hints(const TaskSummary& /*task*/) { return {}; }
  virtual std::vector<Example> examples() = 0;  // The newest, oldest first.
  virtual void record_trials(const TaskSummary& task, std::span<const Trial> trials) = 0;

  // Called whenever a task's best schedule is confirmed, so that a job that is killed loses nothing. A
  // default that has not been timed against another schedule is not recorded.
  virtual void record_winner(const TaskSummary& task, const Winner& winner) = 0;
};

// Seconds since any fixed moment. A clock that stands still while the job waits for a device keeps that wait
// out of the budget.
using Clock = std::function<double()>;

enum class Phase : uint8_t { defaults, search, run_off, done };

struct TaskProgress {
  std::string key;
  std::string kind;
  std::string shape;
  int64_t count = 0;   // Its uses in the best plan so far.
  int64_t trials = 0;  // In this job.
  std::optional<double> default_cost;
  std::optional<double> best_cost;
  std::optional<double> least_cost;  // The roofline: the cost at the device's peak flop rate.
  double gflops = 0;                 // At the best cost, taken as nanoseconds.
  std::string refusal;               // If not empty, why the task cannot be tuned.
  std::string default_fault;         // If not empty, why its default failed its check.
};

struct Progress {
  Phase phase = Phase::defaults;
  std::vector<TaskProgress> tasks;  // In the order given.
  int64_t trials = 0;
  int64_t failures = 0;
  double default_cost = 0;    // Of the model: the sum of count x cost over the tasks that have one.
  double estimated_cost = 0;  // The same with each region's and each task's best.
  double elapsed_seconds = 0;
  std::optional<double> seconds_left;  // The reserve included. Empty if only trials are limited.
};

class CostModel;

// With neither limit, tuning stops when it has converged, or at `longest_seconds`. It always stops when every
// space is exhausted, and unless trials are counted, when every task is at its roofline.
struct Options {
  std::optional<double> seconds;  // From the call of `tune`, the run-offs included.
  double reserve_seconds = 0;     // How much of the time to leave for the caller's final builds.
  // A smaller reserve, used if the full one leaves no time to try anything but default schedules.
  std::optional<double> least_reserve_seconds;
  std::optional<int64_t> trials;  // New ones; those in the history do not count.
  double longest_seconds = 600;   // With neither limit.
  bool costs_are_times = false;   // In nanoseconds, so that they tell how long a timing takes.
  uint64_t seed = 0;
  Clock clock = steady_seconds;
  std::stop_token stop;                              // Obeyed between batches, with no run-off.
  std::function<void(const Progress&)> on_progress;  // Called after every batch. May be empty.
  std::shared_ptr<CostModel> model;  // A cost model shared with other jobs. If empty, the job has its own.
  std::span<const Region> regions;   // The tasks must include those of all their alternatives.
  Covers incumbents;  // An earlier job's covers. They stay unless others are measured to be faster.
};

struct RatedCover {
  std::string cover;
  std::optional<double> cost;  // Of one use. Empty if one of its tasks was not timed.
  bool is_chosen = false;
  bool is_searched = false;  // Whether all of its tasks were searched.
  bool is_default = false;
};

// For each region that has a choice, by its key: its few cheapest covers, the chosen one and the default,
// with the cheapest first.
using Ratings = std::map<std::string, std::vector<RatedCover>>;

enum class Ending : uint8_t { time, trials, converged, exhausted, stopped };

struct Outcome {
  Plan plan;  // Every task: "tuned" with its winner, or "default" if none was found or sought.
  Ratings ratings;
  Progress progress;
  Ending ending = Ending::exhausted;
  bool has_used_reserve = false;  // Tuning left only `least_reserve_seconds`.
};

Outcome tune(std::span<const TaskSummary> tasks, Builder& builder, Measurer& measurer, History& history,
             const Options& options);

}  // namespace hone::tuner
