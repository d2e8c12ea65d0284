// Inside this folder: a program's blocks as the runtime reads them, with the host functions that they need.
#pragma once

#include "compiler/codegen/unit.h"
#include "compiler/library/arena.h"

namespace hone {

// A HonePhase that writes these int64 to its one operand. Equal lists share one.
codegen::Symbol add_values(codegen::Unit& unit, const std::vector<Expr>& values);

// An array of HoneBlock.
codegen::Symbol add_blocks(codegen::Unit& unit, const Program& program, const Arena& arena);

}  // namespace hone
