// Which covers and schedules a build from the log uses.
#pragma once

#include <span>

#include "compiler/library/compilation.h"
#include "db/log.h"
#include "rpc_server/planning/settings.h"

namespace hone {

struct ModelIdentity {
  std::string hash;
  std::string options;  // As canonical JSON.
};

struct ChosenPlan {
  Plan plan;
  std::string job;  // The job whose plan this is. Empty if there is none.
  int64_t tuned = 0;
  int64_t transferred = 0;
  int64_t untuned = 0;
  int64_t stale = 0;
  std::vector<std::string> notes;
  bool lacks_precisions = false;  // There is an error budget, and no plan for it.
};

// Summarises a task, by its key. A build asks only for those that it may use.
using TaskSource = std::function<TaskSummary(const std::string&)>;

// The logged plan's chosen covers, for those of `regions` in which they are valid.
Covers covers_of(const db::Plan& plan, std::span<const Region> regions);

// The precisions of the plan that `find_logged_plan` finds. If empty, the model keeps its stored precisions.
std::vector<db::PlanLayer> planned_layers(const db::Query& query, const ModelIdentity& model,
                                          const db::Setting& setting, const std::string& job);
Recipe recipe_of(std::span<const db::PlanLayer> layers);

// What the log has for one build. A build finds it once, so that a job that ends meanwhile cannot lend it
// another plan than that of its precisions.
struct LoggedPlan {
  ModelIdentity model;
  db::Setting setting;
  bool is_named = false;  // Whether the user named the job.
  std::optional<db::Plan> plan;
  std::vector<db::PlanLayer> layers;
};

// The job's plan, or with no job the newest for the model.
LoggedPlan find_logged_plan(const db::Log& log, const ModelIdentity& model, const db::Setting& setting,
                            const std::string& job);

// The logged plan, or if there is none the default covers with each task's winner. A schedule that has failed
// is never taken.
ChosenPlan choose_plan(const db::Log& log, std::span<const Region> regions, const TaskSource& summarize,
                       const LoggedPlan& logged);

// For a library with several targets: adds a further variant's counts and notes to `total`, with the target
// in front of each note.
void add_variant(ChosenPlan& total, const ChosenPlan& variant, const std::string& target);

// Throws unless every task is tuned, and an error budget has its plan.
void require_tuned(const ChosenPlan& chosen);

// The job's record. A job that is unknown or not `done` is bad input.
db::Job finished_job(const db::Log& log, const std::string& id);

// The setting in which to build a finished job's plan. Wishes that contradict it are bad input.
db::Setting setting_of_job(const db::Log& log, const std::string& id, const Wishes& wishes);

}  // namespace hone
