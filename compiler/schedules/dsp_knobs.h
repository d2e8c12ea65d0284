// Inside this folder: what every family's kernels have in common on a Hexagon.
#pragma once

#include "compiler/schedules/family.h"

namespace hone {

// HVX has no floats, 64-bit integers or division.
bool fits_hvx(const Task& task);

// The machine as the task's family should see it. Tasks that do not fit HVX get the scalar unit, whose pairs
// of registers count as vectors.
Machine unit_for(const Task& task, const Machine& machine);

// Adds the Hexagon's knobs to a space. Does nothing for other targets.
void add_dsp_knobs(const Task& task, const Machine& machine, int64_t most_parts, Space& space);
void apply_dsp_knobs(const Task& task, const Schedule& schedule, Kernel& kernel);

}  // namespace hone
