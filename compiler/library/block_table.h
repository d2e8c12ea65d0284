// Inside this folder: the runtime's table of a program's basic blocks, and the host functions that it points
// at.
#pragma once

#include "compiler/codegen/unit.h"
#include "compiler/library/arena.h"

namespace hone {

// Adds a HonePhase that writes these int64 values to its only operand. Equal lists share one function.
codegen::Symbol add_values(codegen::Unit& unit, const std::vector<Expr>& values);

// Adds the array of HoneBlock.
codegen::Symbol add_blocks(codegen::Unit& unit, const Program& program, const Arena& arena);

}  // namespace hone
