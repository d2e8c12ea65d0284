// From a task and a schedule to loops. Each task belongs to one family, which these functions find.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "compiler/loop/function.h"
#include "compiler/schedules/space/space.h"
#include "compiler/tasks/task.h"
#include "support/target.h"

namespace hone {

// The fields of a HoneKernel, and what it expects of its constants.
struct Kernel {
  std::vector<loop::Function> phases;
  int64_t shared_bytes = 0;
  int64_t local_bytes = 0;
  int64_t max_parts = 1;
  bool wants_vtcm = false;

  // Constant inputs, by position, that the kernel takes repacked. Each definition has one input, the
  // operand's memory as a flat tensor, and its row-major result is passed in the operand's place.
  std::map<int64_t, Definition> packings;
};

Space space_of(const Task& task, const Machine& machine);

// The schedule that a rule picks without measuring. It is always in the space.
Schedule default_schedule(const Task& task, const Machine& machine);

// A schedule outside the space is bad input.
Kernel lower(const Task& task, const Machine& machine, const Schedule& schedule);

// Whether a GPU has the shared memory and the registers that the kernel's blocks need.
bool fits(const Kernel& kernel, const Target& target);

// Plain scalar loops straight from the definition, on one thread: what candidates are checked against.
Kernel lower_reference(const Task& task, const Target& target);

// One of a kernel's packings, as a kernel of its own.
Kernel lower_packing(const Definition& packing, const Target& target);

}  // namespace hone
