// Inside compiler/schedules: the families of a GPU. The first that takes a task has it.
#pragma once

#include "compiler/schedules/families.h"

namespace hone::gpu {

Family product_family();  // Matmuls and convolutions.
Family row_family();      // Softmax, norms and long reductions.
Family attention_family();
Family scatter_family();
Family transposition_family();
Family element_family();  // Takes every task.

// A thread for each element, straight from the definition.
Kernel lower_reference(const Task& task, const Target& target);

}  // namespace hone::gpu
