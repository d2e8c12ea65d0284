// Inside this folder: what a family supplies, and what the families ask of a task.
#pragma once

#include <string>
#include <vector>

#include "compiler/schedules/choices.h"
#include "compiler/schedules/family.h"

namespace hone {

struct Family {
  bool (*takes)(const Task&);
  Space (*space)(const Task&, const Machine&);
  Kernel (*lower)(const Task&, const Machine&, const Schedule&);
};

Family family_of(const Task& task);  // For any target but a GPU.

Family fused_family();
Family gemm_family();        // Matmuls and convolutions.
Family block_gemm_family();  // Matmuls with block-quantised weights.
Family attention_family();
Family plane_family();   // Depthwise convolutions from NCHW to NCHW.
Family window_family();  // Depthwise convolutions and pools.
Family row_family();     // Softmax, norms and reductions along memory.
Family scatter_family();
Family pad_family();       // Constant pads whose rows can be copied whole.
Family movement_family();  // Takes every task.

// The axes that the rows of a softmax, a norm or a reduction run along. Empty for other operators.
AxisOrder row_axes(const Task& task);

// The prefix that a stage's knobs have in a fused kernel's schedule.
std::string prefix_of_stage(size_t stage);

// Whether the operand is a constant of a kernel that has a variant for each size. Such variants share one
// packed copy of it for each algorithm.
bool shares_packing(const Task& task, int64_t operand);

// How many of the task's widest elements fill a vector.
int full_lanes(const Task& task, const Target& target);

}  // namespace hone
