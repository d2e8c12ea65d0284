// Inside this folder: a kernel as the HoneKernel that runs it.
#pragma once

#include <string>

#include "compiler/codegen/unit.h"
#include "compiler/schedules/family.h"

namespace hone {

// What a profiler or a listing calls the task's kernel.
std::string symbol_of(const Task& task);

codegen::Symbol add_kernel(codegen::Unit& unit, const std::string& name, const Kernel& kernel);

}  // namespace hone
