// Inside this folder: NAME.json, which is also inside the library. docs/library.md describes it.
#pragma once

#include <string>

#include "compiler/library/compilation.h"
#include "compiler/tasks/program.h"

namespace hone {

// `program` was made from `plan`, which has a schedule for each of its tasks. `targets` lists the targets of
// all the library's variants.
std::string make_manifest(const Program& program, std::span<const Region> regions, const Machine& machine,
                          const Plan& plan, const LibraryInfo& info, const std::vector<std::string>& targets);

}  // namespace hone
