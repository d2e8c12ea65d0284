// Splits the samples into the parts that set the scales, choose the layers and judge the result.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "compiler/expr/rewrite.h"
#include "compiler/quantize/comparison.h"
#include "compiler/quantize/samples.h"
#include "support/error.h"
#include "support/hash.h"

namespace hone::quantize {
namespace {

constexpr size_t kOneIn = 4;  // One sample in this many is held out.

// Numbers each four samples from 0 to 3, by the sum of the index's base-4 digits: 0123 1230 2301 3012 1230...
// The order rotates, so classes that alternate in the file still get every number.
size_t turn_of(size_t index) {
  size_t sum = 0;
  for (; index > 0; index /= kOneIn) sum += index % kOneIn;
  return sum % kOneIn;
}

void drop_repeats(std::vector<Sample>& samples) {
  std::set<std::string> seen;
  std::erase_if(samples, [&](const Sample& sample) {
    std::string hashes;
    for (const Tensor& input : sample)
      hashes += sha256({input.elements<char>().data(), input.bytes().size()});
    return !seen.insert(hashes).second;
  });
}

// Even if no label changes among n, the true rate may be 3 / n. So a budget needs 3 / budget held-out labels.
void check_enough_labels(const Samples& samples, const Graph& graph, double budget) {
  const std::vector<Response> responses = responses_of(graph);
  for (size_t index = 0; index < responses.size(); ++index) {
    const TensorType& type = graph[graph.outputs[index].node].type;
    if (responses[index] == Response::none || is_float(type.dtype)) continue;
    double labels = 0;
    for (const Sample& sample : samples.held_out)
      labels += static_cast<double>(evaluate_extent(element_count(type.shape), dims_of(graph, sample)));
    if (labels == 0 || labels * budget >= kUnseenChanges) continue;
    const double needed =
        std::ceil(static_cast<double>(samples.held_out.size()) * kUnseenChanges / budget / labels);
    throw bad_input(fmt::format(
        "to show that at most {:g}% of the values of '{}' change takes at least {:.0f} samples, and "
        "twice as many leave room for some to change",
        100 * budget, graph.outputs[index].name, kOneIn * needed));
  }
}

}  // namespace

Samples hold_out(std::vector<Sample> samples) {
  if (samples.size() < 2)
    throw bad_input(
        "it holds one sample, and at least two are needed: some are held out to judge the result");
  const size_t step = std::min(kOneIn, samples.size());
  Samples parts;
  for (size_t k = 0; k < samples.size(); ++k)
    (turn_of(k) == step - 1 ? parts.held_out : parts.runs).push_back(std::move(samples[k]));
  return parts;
}

Samples split_for_budget(std::vector<Sample> samples, const Graph& graph, double budget) {
  constexpr size_t kLeast = 16;
  for (size_t number = 0; number < samples.size(); ++number) {
    try {
      dims_of(graph, samples[number]);
    } catch (const Error& error) {
      throw error.within("sample " + std::to_string(number));
    }
  }
  drop_repeats(samples);
  if (samples.size() < kLeast) {
    throw bad_input(fmt::format(
        "--max-error needs at least {} different samples, and it has {}: half set the scales, a quarter "
        "choose the layers and a quarter judge the result. A hundred are better",
        kLeast, samples.size()));
  }
  Samples parts;
  for (size_t k = 0; k < samples.size(); ++k) {
    const size_t turn = turn_of(k);
    (turn % 2 == 0 ? parts.runs
     : turn == 1   ? parts.choosing
                   : parts.held_out)
        .push_back(std::move(samples[k]));
  }
  check_enough_labels(parts, graph, budget);
  return parts;
}

}  // namespace hone::quantize
