// Inside this folder: calibration samples, from a .npz file. For each input it has one array, with the
// samples stacked on a new first axis, or else an array for each sample, named NAME.0, NAME.1 and so on.
#pragma once

#include <filesystem>

#include "compiler/import/bind_inputs.h"

namespace hone::quantize {

using Sample = std::vector<Tensor>;  // The model's inputs, in order.

// Samples that are missing, not finite or of the wrong shape are bad input, which does not name the file.
std::vector<Sample> read_samples(const std::filesystem::path& path, const std::vector<DeclaredInput>& inputs);

// The graph's inputs, with no name for a dynamic extent.
std::vector<DeclaredInput> inputs_of(const Graph& graph);

// The sizes of the graph's dynamic dimensions in the sample. One that the graph cannot take is bad input.
std::vector<int64_t> dims_of(const Graph& graph, const Sample& sample);

// The shapes and dimensions with which a model takes them all.
ModelOptions options_for(const std::vector<DeclaredInput>& inputs, const std::vector<Sample>& samples);

// Each part is drawn from all through the file, which may be sorted by class.
struct Samples {
  std::vector<Sample> runs;      // They set the scales.
  std::vector<Sample> choosing;  // Under an error budget, they choose the layers.
  std::vector<Sample> held_out;  // One of every four, for judging the result.
};

// Splits the samples into `runs` and `held_out`. Fewer than two are bad input.
Samples hold_out(std::vector<Sample> samples);

// Repeated samples count once, and fewer than sixteen are bad input. So are too few to tell whether the
// labels in one of the graph's outputs keep to the budget.
Samples split_for_budget(std::vector<Sample> samples, const Graph& graph, double budget);

// A decoder as its first run: it has no caches, and so takes each sample as a prompt. Its nodes keep their
// numbers.
Graph without_caches(Graph graph);

// Bad input unless a model's outputs follow from one sample alone, and its shapes from the sample's.
void check_can_be_sampled(const Graph& graph);

}  // namespace hone::quantize
