// Inside this folder: measures a whole model's error on some samples, as an error budget defines it.
#pragma once

#include "compiler/plan/budget.h"
#include "compiler/quantize/comparison.h"
#include "compiler/quantize/damage.h"

namespace hone::quantize {

class Judge {
 public:
  static constexpr size_t kLeastSamples = 16;

  // Uses as many of the samples as `original` can run in `seconds`, and `wanted` of them however long that
  // takes, if their outputs fit in memory. If an output is not a float, it uses them all. `graph` is the
  // model in its original precision.
  Judge(const Graph& graph, DisturbedModel& original, std::span<const Sample> samples, double seconds,
        size_t wanted = kLeastSamples);

  // The error of the model's worst output, and its bound. Both are infinite if the model refuses a sample.
  Judgement judge(HostModel& model) const;

  size_t samples() const { return samples_.size(); }

 private:
  friend class FinalJudge;

  // Adds this judge's samples to those that `outputs` have compared, and judges them together.
  Judgement judge(HostModel& model, std::vector<Comparison>& outputs) const;

  std::vector<Response> responses_;  // For each output.
  std::vector<Sample> samples_;
  std::vector<std::vector<Tensor>> exact_;
};

// Has the last word on a choice of precisions. The held-out samples are not enough for that: a few inputs in
// a hundred may have ten times the usual error, and so most of the total, and a small set often has none of
// them. So the model must also pass on the held-out samples pooled with the others, up to 200 in all however
// short the time is.
class FinalJudge {
 public:
  FinalJudge(const Graph& graph, DisturbedModel& original, const Samples& samples, double seconds);

  // The error on the held-out samples, and the larger of the two bounds. The other samples are not run if
  // the first bound is already over `budget`.
  Judgement judge(HostModel& model, double budget) const;

  size_t samples() const { return held_out_.samples() + others_.samples(); }
  const Judge& held_out() const { return held_out_; }

 private:
  Judge held_out_;
  Judge others_;
};

// Picks `count` of the samples, spread through the whole list.
std::vector<Sample> spread(std::span<const Sample> samples, double count);

}  // namespace hone::quantize
