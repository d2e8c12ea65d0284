// A model with dynamic dimensions is tuned at a few sizes. Each task that depends on them becomes one task
// for each size: the same kernel for any size in range, but with a schedule of its own.
#pragma once

#include <map>
#include <string>

#include "compiler/tasks/program.h"

namespace hone {

// Every combination of the sizes that the user named for each dimension. For the others: the one with the
// widest range at its largest, a quarter and a sixteenth of that; and each of the rest at its least above 0,
// and once at its largest.
std::vector<Size> choose_sizes(const std::vector<Expr>& dims,
                               const std::map<std::string, std::vector<int64_t>>& named);

// What every size of a dynamic dimension is a multiple of.
int64_t step_of(const Program& program, const Expr& dim);

// The program must not have been through this before.
Program tune_at(Program program, const std::vector<Size>& sizes);

// Which of a step's variants was tuned for the amount of work nearest to that of a run.
Expr choose_variant(const Program& program, const Step& step);

// For each task, what its cost counts for, so that every size has an equal say and the total is on the scale
// of the program's largest size.
std::vector<double> weigh_tasks(const Program& program);

}  // namespace hone
