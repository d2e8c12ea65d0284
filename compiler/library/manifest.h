// Inside this folder: NAME.json, which is also inside the library. docs/library.md describes it.
#pragma once

#include <string>

#include "compiler/library/compilation.h"
#include "compiler/tasks/program.h"

namespace hone {

// The plan has every task.
std::string make_manifest(const Program& program, const Machine& machine, const Plan& plan,
                          const LibraryInfo& info);

}  // namespace hone
