#include "compiler/library/kernel_table.h"

#include <algorithm>

namespace hone {

std::string symbol_of(const Task& task) {
  std::string name = task.key;
  std::ranges::replace(name, '-', '_');
  return name;
}

codegen::Symbol add_kernel(codegen::Unit& unit, const std::string& name, const Kernel& kernel) {
  std::vector<codegen::Field> phases;
  for (const loop::Function& phase : kernel.phases) {
    const std::string phase_name = name + "_" + std::to_string(phases.size());
    unit.functions[phase_name] = phase;
    phases.emplace_back(codegen::Symbol{phase_name});
  }
  return unit.add_table(name, {unit.add_table(name + "_phases", phases), std::ssize(phases),
                               kernel.shared_bytes, kernel.local_bytes, kernel.max_parts});
}

}  // namespace hone
