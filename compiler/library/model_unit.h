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
  Plan plan;  // It has every task.
  Machine machine;
  std::string manifest;
  bool is_for_little_cores = false;  // Of a phone.
};

struct ModelUnit {
  codegen::Unit unit;  // It has room for the weights.
  Weights weights;
};

// A library takes the first of the variants that its processor can run.
ModelUnit make_model_unit(std::span<const ModelVariant> variants, const std::string& name);

// For Android: the same C interface, which calls that unit on the DSP.
codegen::Unit make_stub_unit(const ModelVariant& model, const std::string& name);

}  // namespace hone
