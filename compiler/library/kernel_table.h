// Inside this folder: a kernel as the HoneKernel that runs it.
#pragma once

#include <string>

#include "compiler/codegen/unit.h"
#include "compiler/schedules/family.h"

namespace hone {

// What a profiler or a listing calls the task's kernel.
std::string symbol_of(const Task& task);

// For a GPU it is a HoneGpuKernel, whose handles start at `first_handle`.
codegen::Symbol add_kernel(codegen::Unit& unit, const std::string& name, const Kernel& kernel,
                           const Target& target, int64_t first_handle = 0);

// Only its phases, as symbols that other code sees.
void add_entries(codegen::Unit& unit, const std::string& name, const Kernel& kernel);

// What `add_kernel` has put in the unit for a GPU.
const std::string& ptx_in(const codegen::Unit& unit, const codegen::Symbol& kernel);

// Gives a GPU's kernel its machine code too, where there is a ptxas, so that the driver need not compile it.
void add_cubin(codegen::Unit& unit, const codegen::Symbol& kernel, const Target& target);

}  // namespace hone
