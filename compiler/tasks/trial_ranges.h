// Made-up inputs for checking and timing kernels and models.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/tasks/task.h"

namespace hone {

struct ValueRange {
  double min = 0;
  double max = 0;
};

// Inputs for one task, as the runner makes them, and a sample of the expected results.
struct TrialData {
  // For each input, values that keep indices in bounds, and results finite and unsaturated.
  std::vector<ValueRange> ranges;
  std::vector<int64_t> positions;  // In the output's memory.
  Tensor results;                  // From the interpreter, one for each position.
};

TrialData make_trial_data(const Task& task, std::span<const int64_t> dims);

// Values that the model accepts in this input.
ValueRange range_of_input(const Graph& graph, const std::vector<std::vector<NodeId>>& users, NodeId input);

}  // namespace hone
