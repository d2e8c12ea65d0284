// Inside this folder: the shared objects that the runner loads, as runtime/trial_abi.h describes them.
#pragma once

#include <string>

#include "compiler/schedules/family.h"
#include "compiler/tasks/program.h"

namespace hone {

std::string make_task_workload(const Program& program, const Task& task, const Target& target);
std::string make_model_workload(const Program& program, const Target& target, double least_noise);
Size size_of_model_workload(const Program& program);
// With `unless_it_spills`, returns "" for a GPU kernel that ptxas reports as spilling registers.
std::string make_candidate(const Kernel& kernel, const Target& target, bool unless_it_spills = false);

}  // namespace hone
