// Convolutions by Winograd's algorithm, in floats or exactly in integers.
#pragma once

#include "compiler/schedules/gemm/gemm.h"
#include "compiler/schedules/gemm/winograd/squares.h"

namespace hone {

GemmExtents winograd_extents(const Task& task, const Squares& squares, const Instruction& instruction,
                             bool lean);

Kernel lower_winograd(const Task& task, const Machine& machine, const GemmSchedule& schedule);

}  // namespace hone
