// Inside this folder: adds a kernel to a unit, with the HoneKernel table that the runtime calls it through.
#pragma once

#include <string>

#include "compiler/codegen/unit.h"
#include "compiler/schedules/family.h"

namespace hone {

// The kernel's symbol name, as profilers and listings show it.
std::string symbol_of(const Task& task);

// Returns the kernel's table. For a GPU that is a HoneGpuKernel, whose handles start at `first_handle`.
codegen::Symbol add_kernel(codegen::Unit& unit, const std::string& name, const Kernel& kernel,
                           const Target& target, int64_t first_handle = 0);

// Adds only the kernel's phases, as exported functions with no table.
void add_entries(codegen::Unit& unit, const std::string& name, const Kernel& kernel);

// The PTX that `add_kernel` generated for a GPU kernel.
const std::string& ptx_in(const codegen::Unit& unit, const codegen::Symbol& kernel);

// If ptxas is installed, adds a GPU kernel's cubin, so that the driver need not compile the PTX.
void add_cubin(codegen::Unit& unit, const codegen::Symbol& kernel, const Target& target);

}  // namespace hone
