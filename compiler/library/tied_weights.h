// Inside this folder: stores a table only once if it is both gathered from and a GEMM's weights, as a
// language model's tied embeddings are.
#pragma once

#include <functional>
#include <vector>

#include "compiler/schedules/family.h"
#include "compiler/tasks/program.h"

namespace hone {

// Makes a gather read its table in the layout that another kernel packs it in, if that packing only moves
// elements. `kernels` has one kernel for each of the program's tasks, and `lower_task` regenerates one.
void gather_from_packed_tables(const Program& program, std::vector<Kernel>& kernels,
                               const std::function<Kernel(const Task&)>& lower_task);

}  // namespace hone
