// The search's choices, made again from the steps' times inside the whole model.
#pragma once

#include "tuner/tuner.h"

namespace hone {

// The search's plan, with each task's default, and a region's default or next cover wherever that was close.
Plan challenger_to(const tuner::Outcome& outcome, std::span<const TaskSummary> tasks);

// The part by which the tuned library may lose a timing in which the default one cost this much. It is 0
// unless the machine is then clearly slower than it was for the tasks.
double excused_loss(const tuner::Progress& progress, double default_cost);

// What one use of each task cost inside a library, by its key.
using TaskCosts = std::map<std::string, double>;

// `steps` has each step's task, or is empty where the step did not run. It is empty unless there is a cost
// for each step.
TaskCosts costs_by_task(std::span<const std::string> steps, std::span<const double> step_costs);

struct Settlement {
  Plan plan;
  // For each region in which the two plans differ, their covers' costs in the model.
  std::map<std::string, std::map<std::string, double>> cover_costs;
};

// Each task's default's cost over its winner's, as the trials found them.
TaskCosts gains_of(const tuner::Progress& progress);

// The champion, with each choice of the challenger's that was clearly faster. A winner that gained much in
// its trials must lose by more.
Settlement settle_plans(std::span<const Region> regions, const Plan& champion,
                        const TaskCosts& champion_costs, const Plan& challenger,
                        const TaskCosts& challenger_costs, const TaskCosts& gains = {});

}  // namespace hone
