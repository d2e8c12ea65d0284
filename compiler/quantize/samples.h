// Inside this folder: calibration samples, from a .npz file. For each input it has one array, with the
// samples stacked on a new first axis, or else an array for each sample, named NAME.0, NAME.1 and so on.
#pragma once

#include <filesystem>

#include "compiler/import/bind_inputs.h"

namespace hone::quantize {

using Sample = std::vector<Tensor>;  // The model's inputs, in order.

// Samples that are missing, not finite or of the wrong shape are bad input. The error does not name the file.
std::vector<Sample> read_samples(const std::filesystem::path& path, const std::vector<DeclaredInput>& inputs);

// The graph's inputs, with no name for a dynamic extent.
std::vector<DeclaredInput> inputs_of(const Graph& graph);

// The sizes of the graph's dynamic dimensions in the sample. A size that the graph cannot take is bad input.
std::vector<int64_t> dims_of(const Graph& graph, const Sample& sample);

// The --shape and --dim options with which a model accepts all the samples.
ModelOptions options_for(const std::vector<DeclaredInput>& inputs, const std::vector<Sample>& samples);

// Each part is drawn from the whole length of the file, because the file may be sorted by class.
struct Samples {
  std::vector<Sample> runs;      // These calibrate the scales.
  std::vector<Sample> choosing;  // Under an error budget, they choose the layers.
  std::vector<Sample> held_out;  // One of every four, for judging the result.
};

// Splits the samples into `runs` and `held_out`. Fewer than two are bad input.
Samples hold_out(std::vector<Sample> samples);

// Splits the samples into all three parts. Duplicates count once. It is bad input to have fewer than sixteen,
// or too few to tell whether the labels in one of the graph's outputs stay within the budget.
Samples split_for_budget(std::vector<Sample> samples, const Graph& graph, double budget);

// Turns a decoder into its first run, which has no KV caches and so takes each sample as a prompt. Node ids
// are unchanged.
Graph without_caches(Graph graph);

// Throws bad input unless the model's outputs depend only on the current sample (no state or random numbers),
// and its shapes only on the sample's shapes.
void check_can_be_sampled(const Graph& graph);

}  // namespace hone::quantize
