// A model's inputs, with --dim and --shape applied.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/import/model_options.h"

namespace hone {

struct DeclaredInput {
  std::string name;
  DType dtype = DType::float32;
  std::optional<DeclaredShape> shape;
};

// Adds the inputs and their dynamic dimensions to an empty graph. An extent that stays unknown is bad input,
// and the message has the flags that would give it.
void bind_inputs(const std::vector<DeclaredInput>& inputs, const ModelOptions& options, Graph& graph);

}  // namespace hone
