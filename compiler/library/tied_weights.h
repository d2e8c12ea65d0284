// Inside this folder: storing once a table that is both looked up and multiplied by, as a language model's
// embeddings are.
#pragma once

#include <functional>
#include <vector>

#include "compiler/schedules/family.h"
#include "compiler/tasks/program.h"

namespace hone {

// Makes a gather read its table as another kernel has packed it, where that packing only moves elements.
// There is a kernel for each of the program's tasks, and `lower_task` makes one.
void gather_from_packed_tables(const Program& program, std::vector<Kernel>& kernels,
                               const std::function<Kernel(const Task&)>& lower_task);

}  // namespace hone
