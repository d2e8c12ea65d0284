#include "compiler/library/kernel_table.h"

#include <algorithm>

#include "compiler/codegen/compile_unit.h"
#include "compiler/library/ptxas.h"
#include "compiler/loop/builder.h"
#include "runtime/cuda/kernel.h"
#include "support/error.h"

namespace hone {
namespace {

using codegen::Field;
using codegen::Symbol;

std::string name_of_phase(const std::string& kernel, size_t phase) {
  return kernel + "_" + std::to_string(phase);
}

Symbol add_gpu_kernel(codegen::Unit& unit, const std::string& name, const Kernel& kernel,
                      const Target& target, int64_t first_handle) {
  std::vector<Field> phases;
  int64_t operands = 0;
  int64_t dims = 0;
  for (size_t number = 0; number < kernel.phases.size(); ++number) {
    const loop::Grid grid = kernel.phases[number].grid.value_or(loop::Grid());
    const std::string entry = name_of_phase(name, number);
    unit.texts[entry + "_entry"] = entry;
    loop::Builder b;
    b.store(b.operand(0), grid.blocks);
    unit.functions[entry + "_blocks"] = b.finish();
    phases.insert(phases.end(),
                  {Symbol{entry + "_entry"}, Symbol{entry + "_blocks"}, grid.threads, grid.block_bytes});
    operands = grid.operands;
    dims = std::max(dims, count_dimensions(kernel.phases[number]));
  }
  if (HONE_GPU_FIRST_OPERAND + operands + dims > HONE_GPU_MOST_PARAMETERS) {
    throw bad_input(name + " has " + std::to_string(operands) +
                    " operands, and a GPU's kernel takes at most " +
                    std::to_string(HONE_GPU_MOST_PARAMETERS - HONE_GPU_FIRST_OPERAND - dims));
  }
  codegen::Unit entries;
  add_entries(entries, name, kernel);
  unit.texts[name + "_ptx"] = codegen::compile_unit(entries, target, codegen::Form::assembly);
  return unit.add_table(
      name, {unit.add_table(name + "_phases", phases), std::ssize(kernel.phases), kernel.shared_bytes,
             int64_t{0}, Symbol{name + "_ptx"}, operands, dims, first_handle, Symbol()});
}

}  // namespace

std::string symbol_of(const Task& task) {
  std::string name = task.key;
  std::ranges::replace(name, '-', '_');
  return name;
}

void add_entries(codegen::Unit& unit, const std::string& name, const Kernel& kernel) {
  for (size_t number = 0; number < kernel.phases.size(); ++number) {
    const std::string entry = name_of_phase(name, number);
    unit.functions[entry] = kernel.phases[number];
    unit.exports[entry] = entry;
  }
}

const std::string& ptx_in(const codegen::Unit& unit, const Symbol& kernel) {
  return unit.texts.at(kernel.name + "_ptx");
}

void add_cubin(codegen::Unit& unit, const Symbol& kernel, const Target& target) {
  std::optional<Assembled> assembled = assemble(ptx_in(unit, kernel), target);
  if (!assembled) return;
  unit.texts[kernel.name + "_cubin"] = std::move(assembled->cubin);
  unit.tables.at(kernel.name).back() = Symbol{kernel.name + "_cubin"};
}

Symbol add_kernel(codegen::Unit& unit, const std::string& name, const Kernel& kernel, const Target& target,
                  int64_t first_handle) {
  if (target.is_gpu()) return add_gpu_kernel(unit, name, kernel, target, first_handle);
  std::vector<Field> phases;
  for (const loop::Function& phase : kernel.phases) {
    // A task's variants for different sizes often have the same code.
    auto same =
        std::ranges::find_if(unit.functions, [&](const auto& known) { return known.second == phase; });
    if (same == unit.functions.end())
      same = unit.functions.emplace(name_of_phase(name, phases.size()), phase).first;
    phases.emplace_back(Symbol{same->first});
  }
  return unit.add_table(name,
                        {unit.add_table(name + "_phases", phases), std::ssize(phases), kernel.shared_bytes,
                         kernel.local_bytes, kernel.max_parts, int64_t{kernel.wants_vtcm ? 1 : 0}});
}

}  // namespace hone
