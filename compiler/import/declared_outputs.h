// Inside this folder: checks a graph's output shapes against those that the model file declares.
#pragma once

#include <functional>

#include "compiler/import/bind_inputs.h"

namespace hone {

// A model's ports as its file declares them, in the graph's order and before any flag is applied.
struct DeclaredPorts {
  std::vector<DeclaredInput> inputs;
  std::vector<std::optional<DeclaredShape>> outputs;
  std::vector<std::string> output_names;
};

// Imports the same model again, for inputs whose extents are all numbers.
using ImportAt = std::function<Graph(const std::vector<DeclaredInput>&)>;

// An output whose rank differs from the declared one is bad input. So is an extent that differs from a
// declared number, unless some choice of the input extents that the file leaves open gives that number. A
// declared name matches any extent.
void check_declared_shapes(const Graph& graph, const std::vector<Shape>& inputs,
                           const DeclaredPorts& declared, const ImportAt& import_at);

}  // namespace hone
