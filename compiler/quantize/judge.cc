#include "compiler/quantize/judge.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "support/error.h"

namespace hone::quantize {
namespace {

// If one input in fifty is sensitive, 200 samples include such an input 98 times in 100.
constexpr size_t kHeldOutSamples = 50;
constexpr size_t kOtherSamples = 150;

constexpr double kMostBytesOfOutputs = 1 << 30;

double bytes_of(const std::vector<Tensor>& tensors) {
  double bytes = 0;
  for (const Tensor& tensor : tensors) bytes += static_cast<double>(tensor.bytes().size());
  return bytes;
}

std::vector<Sample> not_held_out(const Samples& samples) {
  std::vector<Sample> others = samples.runs;
  others.insert(others.end(), samples.choosing.begin(), samples.choosing.end());
  return others;
}

}  // namespace

std::vector<Sample> spread(std::span<const Sample> samples, double count) {
  const auto taken = static_cast<size_t>(std::min(count, static_cast<double>(samples.size())));
  std::vector<Sample> some;
  for (size_t k = 0; k < taken; ++k) {
    // One sample comes from each stretch, at a varying place: a fixed stride could match the period of the
    // file's classes.
    const size_t first = k * samples.size() / taken;
    const size_t length = (k + 1) * samples.size() / taken - first;
    const double place = std::fmod(static_cast<double>(k) * std::numbers::phi, 1);
    some.push_back(samples[first + static_cast<size_t>(place * static_cast<double>(length))]);
  }
  return some;
}

Judge::Judge(const Graph& graph, DisturbedModel& original, std::span<const Sample> samples, double seconds,
             size_t wanted)
    : responses_(responses_of(graph)) {
  // The fraction of labels that change needs many labels to estimate, so all the samples are used.
  const bool has_labels = std::ranges::any_of(
      graph.outputs, [&](const Port& port) { return !is_float(graph[port.node].type.dtype); });
  const double fitting =
      kMostBytesOfOutputs / std::max(bytes_of(original.exact_outputs(samples.front())), 1.0);
  const double least = std::clamp<double>(fitting, kLeastSamples, static_cast<double>(wanted));
  samples_ = spread(samples, has_labels ? HUGE_VAL : std::max(least, seconds / original.seconds_for_a_run()));
  for (const Sample& sample : samples_) exact_.push_back(original.exact_outputs(sample));
}

Judgement Judge::judge(HostModel& model) const {
  std::vector<Comparison> outputs;
  return judge(model, outputs);
}

Judgement Judge::judge(HostModel& model, std::vector<Comparison>& outputs) const {
  outputs.resize(responses_.size());
  for (size_t number = 0; number < samples_.size(); ++number) {
    try {
      const std::vector<Tensor>& results = model.run(samples_[number]);
      for (size_t k = 0; k < outputs.size(); ++k) outputs[k].add(exact_[number][k], results[k]);
    } catch (const Error& error) {
      if (error.fault() != Fault::bad_input) throw;
      return {HUGE_VAL, HUGE_VAL};
    }
  }
  Judgement worst;
  for (size_t k = 0; k < outputs.size(); ++k) {
    worst.error = std::max(worst.error, outputs[k].error());
    worst.bound = std::max(worst.bound, outputs[k].sure_bound(responses_[k]));
  }
  return worst;
}

FinalJudge::FinalJudge(const Graph& graph, DisturbedModel& original, const Samples& samples, double seconds)
    : held_out_(graph, original, samples.held_out, seconds, kHeldOutSamples),
      others_(graph, original, not_held_out(samples), 0, kOtherSamples) {}

Judgement FinalJudge::judge(HostModel& model, double budget) const {
  std::vector<Comparison> outputs;
  Judgement found = held_out_.judge(model, outputs);
  if (found.bound <= budget) found.bound = std::max(found.bound, others_.judge(model, outputs).bound);
  return found;
}

}  // namespace hone::quantize
