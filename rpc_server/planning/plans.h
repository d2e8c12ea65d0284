// Which covers and schedules a build from the log uses.
#pragma once

#include <span>

#include "compiler/library/compilation.h"
#include "db/log.h"
#include "rpc_server/planning/settings.h"

namespace hone {

struct ModelIdentity {
  std::string hash;
  std::string options;  // Canonical.
};

struct ChosenPlan {
  Plan plan;
  std::string job;  // Whose plan it is, if any's.
  int64_t tuned = 0;
  int64_t transferred = 0;
  int64_t untuned = 0;
  int64_t stale = 0;
  std::vector<std::string> notes;
  bool lacks_precisions = false;  // There is an error budget, and no plan for it.
};

// Summarises a task, by its key. A build asks only for those that it may use.
using TaskSource = std::function<TaskSummary(const std::string&)>;

// The covers that the plan chose, of those regions that are among these.
Covers covers_of(const db::Plan& plan, std::span<const Region> regions);

// The precisions of the plan that `choose_plan` will take. With none, a model is compiled as it is stored.
std::vector<db::PlanLayer> planned_layers(const db::Query& query, const ModelIdentity& model,
                                          const db::Setting& setting, const std::string& job);
Recipe recipe_of(std::span<const db::PlanLayer> layers);

// The job's plan, or with no job the newest for the model, or else the default covers with each task's
// winner. A schedule that has failed is never taken.
ChosenPlan choose_plan(const db::Log& log, std::span<const Region> regions, const TaskSource& summarize,
                       const ModelIdentity& model, const db::Setting& setting, const std::string& job);

// Adds the counts and the notes of a further variant of one library, whose target each note then names.
void add_variant(ChosenPlan& total, const ChosenPlan& variant, const std::string& target);

// Throws unless every task is tuned, and an error budget has its plan.
void require_tuned(const ChosenPlan& chosen);

// Any other job is bad input.
db::Job finished_job(const db::Log& log, const std::string& id);

// What to build a finished job's plan for. Wishes that differ from it are bad input.
db::Setting setting_of_job(const db::Log& log, const std::string& id, const Wishes& wishes);

}  // namespace hone
