// Inside this folder: NAME.json, which is also inside the library. docs/library.md describes it.
#pragma once

#include <string>

#include "compiler/library/compilation.h"
#include "compiler/tasks/program.h"

namespace hone {

// The plan made the program, and has each of its tasks. `targets` are those of all of the library's variants.
std::string make_manifest(const Program& program, std::span<const Region> regions, const Machine& machine,
                          const Plan& plan, const LibraryInfo& info, const std::vector<std::string>& targets);

}  // namespace hone
