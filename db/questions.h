// The queries behind `hone db best`, `trials` and `compare`. A filter that names something which the log
// lacks is bad input.
#pragma once

#include <set>

#include "db/records.h"

namespace hone::db {

// An empty field matches everything.
struct Filter {
  std::string model;  // Its file's name, its library's name, or its hash.
  std::string task;   // The start of a key.
  std::string kind;
  std::string shape;
  std::vector<std::string> devices;
  std::vector<std::string> jobs;
  std::optional<int64_t> threads;
  std::string status;  // A trial's status, or "failed" for all but "ok".
  std::string since;   // In the log's format: ISO 8601, UTC.
  std::string until;
  std::optional<int64_t> limit;    // Keeps the newest trials.
  std::vector<std::string> knobs;  // Each gets a column of its own.
};

// The columns of the view `best_schedules`, and then shape, layout, job and decided_at.
Table best_schedules(const Query& query, const Filter& filter);

// The columns of the view `trial_log`, and then shape. Oldest first.
Table trials(const Query& query, const Filter& filter);

// Compares two jobs' plans, or two devices' winners. A single job is compared with the latest finished job of
// its model and device that started before it, and no later than `until`. A job with the same target, threads
// and options is preferred.
struct Comparison {
  std::string first;
  std::string second;
  // task, kind, shape, count_a, cost_a, unit_a, count_b, cost_b, unit_b, ratio, change, schedule_a,
  // schedule_b, threads_a and threads_b. The largest `change` (second minus first) comes first.
  Table table;
};
Comparison compare(const Query& query, const Filter& filter);

// The keys of the tasks that have a winner.
std::set<std::string> tuned_tasks(const Query& query, const Setting& setting);

// An SQL expression for the layout of the task `t` under the schedule in the named column.
std::string layout_under(const std::string& schedule);

}  // namespace hone::db
