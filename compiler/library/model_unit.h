// Inside this folder: a whole model as one unit, which runtime/session.c runs.
#pragma once

#include <span>

#include "compiler/codegen/unit.h"
#include "compiler/library/compilation.h"
#include "compiler/library/weights.h"
#include "compiler/tasks/program.h"

namespace hone {

// A model as it is to be compiled for one machine.
struct ModelVariant {
  Program program;
  Plan plan;  // Has a schedule for every task.
  Machine machine;
  std::string manifest;
  bool is_for_little_cores = false;  // Whether it is for a phone's little cores.
};

struct ModelUnit {
  codegen::Unit unit;  // Only reserves space for the weights.
  Weights weights;
};

// At run time, the library uses the first of the variants that its processor can run.
ModelUnit make_model_unit(std::span<const ModelVariant> variants, const std::string& name);

// The Android side of a Hexagon library: the same C interface, which calls the model's unit on the DSP.
codegen::Unit make_stub_unit(const ModelVariant& model, const std::string& name);

}  // namespace hone
