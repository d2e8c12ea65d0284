#include "compiler/quantize/damage.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/graph/functions.h"
#include "compiler/precision/rebuild.h"
#include "compiler/quantize/comparison.h"
#include "support/error.h"
#include "support/sleep.h"

namespace hone::quantize {
namespace {

// One probe of an output with few values says little, so such a model needs more samples for each twin.
constexpr int64_t kManyValues = 64;
constexpr double kRoundsForManyValues = 4;
constexpr double kRoundsForFewValues = 16;
// The share of the time that is kept for samples that run only the twins, with no probes.
constexpr double kShareOfDifferences = 0.2;
// A floor for the gain, so that twins still rank by their own differences when no probe changed an output.
constexpr double kLeastGain = 1e-9;

// A twin's relative squared error: the sum of its squared differences over the sum of the squared originals.
struct Difference {
  // An infinity that both tensors have, as in a mask, is ignored.
  void add(std::span<const float> exact, std::span<const float> rough) {
    constexpr size_t kLanes = 8;
    std::array<double, kLanes> own_changes{};
    std::array<double, kLanes> own_sizes{};
    const auto see = [&](size_t i, size_t lane) {
      const double change = rough[i] == exact[i] ? 0 : rough[i] - exact[i];
      const double value = std::abs(exact[i]) < HUGE_VALF ? exact[i] : 0;
      own_changes[lane] += change * change;
      own_sizes[lane] += value * value;
    };
    size_t i = 0;
    for (; i + kLanes <= exact.size(); i += kLanes) {
      for (size_t lane = 0; lane < kLanes; ++lane) see(i + lane, lane);
    }
    for (; i < exact.size(); ++i) see(i, 0);
    changes += std::reduce(own_changes.begin(), own_changes.end());
    sizes += std::reduce(own_sizes.begin(), own_sizes.end());
  }
  double share() const { return changes == 0 ? 0 : changes / sizes; }

  double changes = 0;
  double sizes = 0;
};

class Evidence {
 public:
  Evidence(const Twin& twin, size_t outputs) : twin_(&twin), differences_(twin.size()), outputs_(outputs) {}

  void see(const std::vector<Tensor>& values) {
    for (size_t k = 0; const auto& [point, output] : *twin_)
      differences_[k++].add(values[point].elements<float>(), values[output].elements<float>());
  }

  // Runs the model with this twin's rounding error injected, and compares its outputs with `exact`. Call it
  // after `see`, on each sample from the first. It overwrites the twin's `values` with their differences.
  void probe(DisturbedModel& model, const Sample& sample, const std::vector<Tensor>& exact,
             const std::vector<Tensor>& values) {
    std::map<size_t, Tensor> changes;
    for (const auto& [point, output] : *twin_) {
      const std::span<const float> original = values[point].elements<float>();
      const std::span<float> own = (changes[point] = values[output]).elements<float>();
      for (size_t i = 0; i < own.size(); ++i) own[i] = own[i] == original[i] ? 0 : own[i] - original[i];
    }
    probed_difference_ = difference();
    try {
      const std::vector<Tensor>& results = model.run(sample, changes);
      for (size_t k = 0; k < outputs_.size(); ++k) outputs_[k].add(exact[k], results[k]);
    } catch (const Error& error) {
      if (error.fault() != Fault::bad_input) throw;
      has_failed_ = true;
    }
  }

  double difference() const {
    double sum = 0;
    for (const Difference& own : differences_) sum += own.share();
    return has_failed_ ? HUGE_VAL : sum;
  }

  // The model's squared error per unit of the twin's own difference. Nothing if no probe has measured it.
  std::optional<double> gain() const {
    if (!std::isnormal(probed_difference_)) return {};
    double worst = 0;
    for (const Comparison& output : outputs_) worst = std::max(worst, output.error());
    return std::max(worst * worst / probed_difference_, kLeastGain);
  }

 private:
  const Twin* twin_;
  std::vector<Difference> differences_;
  std::vector<Comparison> outputs_;
  double probed_difference_ = 0;
  bool has_failed_ = false;
};

// A twin's damage is its gain times its own difference. A twin that was not probed takes the gain of the one
// before it, and a layer that was not probed takes the median gain of the layers.
std::vector<std::vector<double>> damages_from(const std::vector<std::vector<Evidence>>& layers) {
  std::vector<double> gains;
  for (const std::vector<Evidence>& twins : layers) {
    if (const std::optional<double> gain = twins.empty() ? std::nullopt : twins[0].gain())
      gains.push_back(*gain);
  }
  std::ranges::sort(gains);
  std::vector<std::vector<double>> damages;
  for (const std::vector<Evidence>& twins : layers) {
    double gain = gains.empty() ? 1 : gains[gains.size() / 2];
    damages.emplace_back();
    for (const Evidence& twin : twins) {
      damages.back().push_back(twin.gain().value_or(gain) * twin.difference());
      if (std::isfinite(damages.back().back())) gain = twin.gain().value_or(gain);
    }
  }
  return damages;
}

}  // namespace

std::vector<NodeId> add_disturbances(const Graph& graph, const std::vector<Point>& points, Graph& disturbed) {
  std::vector<Port> ports(points.size());
  std::map<size_t, NodeId> changed;
  const auto disturb = [&](size_t index, NodeId value) {
    if (changed.contains(index)) return changed.at(index);
    const Shape shape = disturbed[value].type.shape;
    const AxisOrder order =
        points[index].is_image ? channels_last_order(shape.size()) : row_major_order(shape.size());
    Shape stored;
    AxisOrder back(order.size());
    for (const int64_t axis : order) {
      back[axis] = std::ssize(stored);
      stored.push_back(shape[axis]);
    }
    const NodeId input = disturbed.add_input("change " + std::to_string(index), {DType::float32, stored});
    ports[index] = disturbed.inputs.back();
    disturbed.inputs.pop_back();
    return changed[index] = disturbed.add(function_named("add", DType::float32),
                                          {value, disturbed.add(op::Transpose{back}, {input})});
  };
  // Points by the node that they change: their own, or each of their readers.
  std::multimap<NodeId, size_t> by_node;
  for (size_t index = 0; index < points.size(); ++index) {
    if (points[index].readers.empty()) by_node.emplace(points[index].node, index);
    for (const NodeId reader : points[index].readers) by_node.emplace(reader, index);
  }
  std::vector<NodeId> moved = rebuild(graph, disturbed, [&](NodeId id, Node node) {
    std::vector<size_t> own;
    for (auto [entry, end] = by_node.equal_range(id); entry != end; ++entry) {
      const NodeId source = points[entry->second].node;
      if (source == id) own.push_back(entry->second);
      for (size_t k = 0; k < node.inputs.size(); ++k) {
        if (graph[id].inputs[k] == source) node.inputs[k] = disturb(entry->second, node.inputs[k]);
      }
    }
    NodeId copy = disturbed.add(node.op, node.inputs, node.name);
    for (const size_t index : own) copy = disturb(index, copy);
    return copy;
  });
  ensure(changed.size() == points.size(), "each point is a computed tensor");
  disturbed.inputs.insert(disturbed.inputs.end(), ports.begin(), ports.end());
  return moved;
}

DisturbedModel::DisturbedModel(const Graph& disturbed, size_t points, size_t outputs)
    : model_(disturbed), outputs_(outputs) {
  int64_t bytes = 0;
  for (const Port& port : std::span(disturbed.inputs).last(points))
    bytes = std::max(bytes, most_bytes(disturbed[port.node].type));
  zeros_.assign(points, Tensor(DType::uint8, {bytes}));
}

const std::vector<Tensor>& DisturbedModel::run(const Sample& sample,
                                               const std::map<size_t, Tensor>& changes) {
  std::vector<Tensor> inputs = zeros_;
  for (const auto& [point, values] : changes) inputs[point] = values;
  return model_.run(sample, inputs);
}

std::vector<Tensor> DisturbedModel::exact_outputs(const Sample& sample) {
  std::vector<Tensor> kept;
  for (const Tensor& result : std::span(run(sample)).first(outputs_))
    std::ranges::copy(result.bytes(), kept.emplace_back(result.dtype(), result.shape()).bytes().begin());
  return kept;
}

// Every layer is probed on the same samples, because some samples are far more sensitive than others.
std::vector<std::vector<double>> measure_damage(DisturbedModel& model, HostModel& twins,
                                                const std::vector<std::vector<Twin>>& layers,
                                                std::span<const Sample> samples, double seconds) {
  const double end = steady_seconds() + seconds;
  const double end_of_probes = end - kShareOfDifferences * seconds;
  std::vector<std::vector<Evidence>> evidence(layers.size());
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    for (const Twin& twin : layers[layer]) evidence[layer].emplace_back(twin, model.outputs());
  }
  const std::vector<Tensor> first = model.exact_outputs(samples[0]);
  const bool has_many = std::ranges::all_of(first, [](const Tensor& it) { return it.size() >= kManyValues; });
  const double rounds =
      std::min(has_many ? kRoundsForManyValues : kRoundsForFewValues, static_cast<double>(samples.size()));
  const double seconds_for_a_twin =
      static_cast<double>(layers.size()) * model.seconds_for_a_run();  // For one twin of each layer.
  const auto probed = static_cast<size_t>(
      std::clamp((1 - kShareOfDifferences) * seconds / rounds / seconds_for_a_twin, 1.0, 100.0));

  double round_seconds = 0;
  for (const Sample& sample : samples) {
    const bool is_first = &sample == samples.data();
    const double start = steady_seconds();
    if (!is_first && start > end) break;
    const bool probes = start + round_seconds < end_of_probes;
    const std::vector<Tensor> exact = probes ? model.exact_outputs(sample) : first;
    const std::vector<Tensor>& values = twins.run(sample);
    for (std::vector<Evidence>& layer : evidence) {
      for (size_t k = 0; k < layer.size(); ++k) {
        layer[k].see(values);
        if (probes && k < probed && (!is_first || steady_seconds() < end))
          layer[k].probe(model, sample, exact, values);
      }
    }
    if (probes) round_seconds = steady_seconds() - start;
  }
  return damages_from(evidence);
}

}  // namespace hone::quantize
