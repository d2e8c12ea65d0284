// Inside this folder: a whole model as one unit, which runtime/session.c runs.
#pragma once

#include "compiler/codegen/unit.h"
#include "compiler/library/compilation.h"
#include "compiler/library/weights.h"
#include "compiler/tasks/program.h"

namespace hone {

// The plan has every task. The unit has room for the `weights`, which this lays out.
codegen::Unit make_model_unit(const Program& program, const Machine& machine, const Plan& plan,
                              const LibraryInfo& info, const std::string& manifest, Weights& weights);

// For Android: the same C interface, which calls that unit on the DSP.
codegen::Unit make_stub_unit(const Program& program, const Machine& machine, const LibraryInfo& info,
                             const std::string& manifest);

}  // namespace hone
