// Inside this folder: measures a whole model's error on some samples, as an error budget defines it.
#pragma once

#include "compiler/plan/budget.h"
#include "compiler/quantize/comparison.h"
#include "compiler/quantize/damage.h"

namespace hone::quantize {

class Judge {
 public:
  // Uses as many of the samples as `original` can run in `seconds`, but at least sixteen if there are that
  // many. If an output is not a float, it uses them all. `graph` is the model in its original precision.
  Judge(const Graph& graph, DisturbedModel& original, std::span<const Sample> samples, double seconds);

  // The error of the model's worst output, and its bound. Both are infinite if the model refuses a sample.
  Judgement judge(HostModel& model) const;

  size_t samples() const { return samples_.size(); }

 private:
  std::vector<Response> responses_;  // For each output.
  std::vector<Sample> samples_;
  std::vector<std::vector<Tensor>> exact_;
};

// Picks `count` of the samples, spread through the whole list.
std::vector<Sample> spread(std::span<const Sample> samples, double count);

}  // namespace hone::quantize
