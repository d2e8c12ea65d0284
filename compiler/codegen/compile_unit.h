// Compiles a Unit with LLVM, which only selects instructions and allocates registers.
#pragma once

#include <cstdint>
#include <string>

#include "compiler/codegen/unit.h"
#include "support/target.h"

namespace hone::codegen {

enum class Form : uint8_t { object, llvm_ir, assembly };

// For a GPU, the assembly is PTX, and there is no object.
// Equal units give equal bytes. LLVM's options are global, so only one thread may compile or link at a time.
std::string compile_unit(const Unit& unit, const Target& target, Form form = Form::object);

}  // namespace hone::codegen
