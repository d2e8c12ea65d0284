// What users ask of the log. A filter that names something which the log lacks is bad input.
#pragma once

#include <set>

#include "db/records.h"

namespace hone::db {

// What is empty lets everything through.
struct Filter {
  std::string model;  // Its file's name, its library's name, or its hash.
  std::string task;   // The start of a key.
  std::string kind;
  std::string shape;
  std::vector<std::string> devices;
  std::vector<std::string> jobs;
  std::optional<int64_t> threads;
  std::string status;  // Of a trial, or "failed" for all but "ok".
  std::string since;   // Times as the log has them.
  std::string until;
  std::optional<int64_t> limit;    // Keeps the newest trials.
  std::vector<std::string> knobs;  // Each gets a column of its own.
};

// The columns of `best_schedules`, and then shape, layout, job and decided_at.
Table best_schedules(const Query& query, const Filter& filter);

// The columns of `trial_log`, and then shape. Oldest first.
Table trials(const Query& query, const Filter& filter);

// Two jobs' plans, or two devices' winners. One job is held against the last of its model and device that
// started before it, and by `until`. One with its target, threads and options comes before any other.
struct Comparison {
  std::string first;
  std::string second;
  // task, kind, shape, count_a, cost_a, unit_a, count_b, cost_b, unit_b, ratio, change, schedule_a,
  // schedule_b, threads_a and threads_b. What costs the second most beyond the first comes first.
  Table table;
};
Comparison compare(const Query& query, const Filter& filter);

// The keys of the tasks that have a winner.
std::set<std::string> tuned_tasks(const Query& query, const Setting& setting);

// SQL for the layout that the schedule in this column gives the task `t`.
std::string layout_under(const std::string& schedule);

}  // namespace hone::db
