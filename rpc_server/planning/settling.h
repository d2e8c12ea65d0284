// Settling: re-checks the search's choices inside the whole model. The search's plan (the champion) and a
// rival plan (the challenger) are each built and timed step by step, and the challenger's clear wins are
// adopted.
#pragma once

#include "tuner/tuner.h"

namespace hone {

// The search's plan, with each used task set to its default schedule. Each region takes its default cover, or
// else its runner-up, if that cover's cost was close to the chosen one's.
Plan challenger_to(const tuner::Outcome& outcome, std::span<const TaskSummary> tasks);

// The extra fraction by which the tuned library may lose a timing in which the default library cost
// `default_cost`. It is 0 unless that cost shows the machine to be clearly slower than during the search.
double excused_loss(const tuner::Progress& progress, double default_cost);

// What one use of each task cost inside a library, by its key.
using TaskCosts = std::map<std::string, double>;

// Averages the steps' costs by task. `steps` has each step's task key, or "" if the step did not run. The
// result is empty unless there is a cost for each step.
TaskCosts costs_by_task(std::span<const std::string> steps, std::span<const double> step_costs);

struct Settlement {
  Plan plan;
  // For each region in which the two plans differ, their covers' costs in the model.
  std::map<std::string, std::map<std::string, double>> cover_costs;
};

// Each task's speed-up in its trials: its default's cost over its winner's.
TaskCosts gains_of(const tuner::Progress& progress);

// The champion, with each of the challenger's choices that was clearly faster. A winner that gained much in
// its trials must lose by more to be replaced.
Settlement settle_plans(std::span<const Region> regions, const Plan& champion,
                        const TaskCosts& champion_costs, const Plan& challenger,
                        const TaskCosts& challenger_costs, const TaskCosts& gains = {});

}  // namespace hone
