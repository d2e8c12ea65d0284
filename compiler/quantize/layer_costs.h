// Inside this folder: builds a library to be timed on the device, and attributes its steps' times to layers.
#pragma once

#include "compiler/library/compilation.h"
#include "compiler/precision/layer_writer.h"

namespace hone::quantize {

struct LayerCost {
  double encoding = 0;  // The cost of the steps that only quantise or round the layer's input.
  double products = 0;
};

class TimedLibrary {
 public:
  static constexpr const char* kName = "net";  // Its symbols start with this.

  // Writes the untuned library of the recipe.
  TimedLibrary(Graph graph, std::vector<Layer> layers, const Recipe& recipe, RoundedWeights& rounded,
               const ModelOptions& options, const Machine& machine, const std::filesystem::path& file);

  size_t steps() const { return steps_.size(); }

  double cost_of_model(std::span<const double> step_costs) const;
  // A layer is charged for the kernels that run its matmuls or convolutions, in equal shares with any other
  // layers in them, and for the kernels that only encode its input.
  std::vector<LayerCost> costs_of_layers(std::span<const double> step_costs) const;

 private:
  struct Step {
    std::string task;  // Empty if it does not run at the size that is timed.
    std::vector<size_t> layers;
    bool only_encodes = false;
  };

  std::vector<double> steadied(std::span<const double> step_costs) const;

  size_t layers_;
  std::vector<Step> steps_;
};

}  // namespace hone::quantize
