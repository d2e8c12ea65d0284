#include "compiler/library/block_table.h"

#include <algorithm>

#include "compiler/expr/rewrite.h"
#include "compiler/loop/builder.h"
#include "support/hash.h"

namespace hone {

using codegen::Field;
using codegen::Symbol;

// In `values`, `value_read()` stands for what the operand's first element holds on entry.
Symbol add_values(codegen::Unit& unit, const std::vector<Expr>& values) {
  std::string name = "values";
  for (const Expr& value : values) name += "_" + std::to_string(value->hash);
  name = "values_" + sha256(name).substr(0, 24);
  if (unit.functions.contains(name)) return {name};
  loop::Builder b;
  const Expr results = b.operand(0);
  const bool reads =
      std::ranges::any_of(values, [](const Expr& value) { return depends_on(value, value_read()); });
  const Expr read = reads ? b.let(load({}, results, false)) : 0;
  for (int64_t k = 0; k < std::ssize(values); ++k)
    b.store(offset(results, k, sizeof(int64_t)), substitute(values[k], {value_read()}, {read}));
  unit.functions[name] = b.finish();
  return {name};
}

Symbol add_blocks(codegen::Unit& unit, const Program& program, const Arena& arena) {
  std::vector<Field> fields;
  int64_t steps = 0;
  int64_t arguments = 0;
  for (int64_t number = 0; number < std::ssize(program.blocks); ++number) {
    const Block& block = program.blocks[number];
    fields.insert(fields.end(), {steps, arguments});
    for (; steps < std::ssize(program.steps) && program.steps[steps].block == number; ++steps)
      arguments += std::ssize(program.steps[steps].arguments);
    std::vector<Expr> ending{block.next};
    for (const auto& [dimension, value] : block.assignments)
      ending.insert(ending.end(), {dimension->integer, value});
    fields.insert(fields.end(),
                  {steps, block.read ? arena.offsets[*block.read] : -1, add_values(unit, ending),
                   std::ssize(block.assignments), int64_t{block.needs_success ? 1 : 0}});
  }
  return unit.add_table("blocks", fields);
}

}  // namespace hone
