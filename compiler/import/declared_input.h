// An input as a model declares it.
#pragma once

#include <optional>
#include <string>

#include "compiler/import/model_options.h"
#include "support/dtype.h"

namespace hone {

struct NarrowType;

struct DeclaredInput {
  std::string name;
  DType dtype = DType::float32;  // For a narrow type, the type of its bit patterns.
  std::optional<DeclaredShape> shape;
  const NarrowType* narrow_type = nullptr;
};

}  // namespace hone
