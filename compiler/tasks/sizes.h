// A model with dynamic dimensions is tuned at a few sizes. Each task that depends on them becomes one task
// for each size: a kernel that is right for any size in range, but with a schedule of its own.
#pragma once

#include <map>
#include <span>
#include <string>

#include "compiler/tasks/program.h"

namespace hone {

// Every combination of the sizes that the user named for each dimension. docs/models.md says which sizes the
// other dimensions get.
std::vector<Size> choose_sizes(const std::vector<Expr>& dims,
                               const std::map<std::string, std::vector<int64_t>>& named);

// A decoder is tuned for one token and for a prompt, unless the user has named other sizes.
void name_sizes_of_context(const Context& context, std::map<std::string, std::vector<int64_t>>& named);

// What every size of a dynamic dimension is a multiple of.
int64_t step_of(const Program& program, const Expr& dim);

// Sets the sizes that the program is tuned at, from values for its dynamic dimensions. A data-dependent
// (found) dimension is taken as half its bound, scaled down as the dynamic ones fall short of theirs.
Program tune_at(Program program, const std::vector<Size>& sizes);

bool sets_extent_from_data(const Program& program, const Block& block);

// For timing on made-up inputs: each extent that is read from data has its value at the largest tuned size.
Program with_typical_extents(Program program);

// An estimate of how many times the step executes in one run of this size.
double repeats_of(const Program& program, const Step& step, const Size& size);

// The weight of a cost at each of the program's sizes. Every size has an equal say, and the weighted total is
// on the scale of the largest.
std::vector<double> weigh_sizes(const Program& program);

// A task's work: how many times the bodies of its stages are evaluated.
Expr work_of(const Task& task);

// The task as tuned at `size`. Sizes that give it equal work share one task: that of the first in `sizes`.
Task tuned_at(Task task, const Size& size, const std::vector<Size>& sizes);

// The task with each dimension in its stages replaced by its value at `size`.
Task at_size(Task task, const Size& size);

bool runs_at(const Step& step, const Size& size);

struct SizeVariant {
  Size size;
  double weight = 0;  // Summed over the sizes that have this much work.
  Expr when;          // Whether a run's work is nearest to this variant's. Undefined if there is no other.
};

// One variant for each distinct amount of work that the sizes give, the least first.
std::vector<SizeVariant> variants_by_work(const Expr& work, const std::vector<Size>& sizes,
                                          std::span<const double> weights);

}  // namespace hone
