// A step identifies its nodes only by name, and a model's names need not be unique. So the nodes are renamed:
// layer 3's matmuls or convolutions become "p3", the nodes that encode its input "e3", and all others "-".
#include "compiler/quantize/layer_costs.h"

#include <algorithm>
#include <numeric>

#include "compiler/precision/lower_precision.h"
#include "compiler/tasks/regions.h"
#include "support/error.h"

namespace hone::quantize {
namespace {

bool only_encodes(const std::vector<std::string>& nodes) {
  return std::ranges::all_of(nodes, [](const std::string& name) { return name.starts_with('e'); });
}

std::vector<size_t> layers_of(const std::vector<std::string>& nodes) {
  const char letter = only_encodes(nodes) ? 'e' : 'p';
  std::vector<size_t> layers;
  for (const std::string& name : nodes) {
    if (!name.starts_with(letter)) continue;
    const size_t layer = std::stoul(name.substr(1));
    if (std::ranges::count(layers, layer) == 0) layers.push_back(layer);
  }
  return layers;
}

}  // namespace

TimedLibrary::TimedLibrary(Graph graph, std::vector<Layer> layers, const Recipe& recipe,
                           RoundedWeights& rounded, const ModelOptions& options, const Machine& machine,
                           const std::filesystem::path& file)
    : layers_(layers.size()) {
  for (Node& node : graph.nodes) node.name = "-";
  for (Port& port : graph.outputs) port.name = "-";
  for (size_t index = 0; index < layers.size(); ++index) {
    layers[index].name = "e" + std::to_string(index);
    for (const NodeId product : layers[index].products)
      graph.nodes[product].name = "p" + std::to_string(index);
  }
  const Program program =
      program_of(lower_precision(graph, layers, recipe, rounded), options, machine.target);
  const Compilation compilation(program, machine);
  compilation.write_shared_library({}, {kName}, file);
  const std::vector<std::string> tasks = compilation.workload_steps({});
  for (const hone::Step& step : Regions(program).resolve({}).steps)
    steps_.push_back({tasks[steps_.size()], layers_of(step.nodes), only_encodes(step.nodes)});
}

// Gives each step the median cost of the steps with the same task, which is less noisy than its own time.
std::vector<double> TimedLibrary::steadied(std::span<const double> step_costs) const {
  ensure(step_costs.size() == steps_.size(), "each step has a cost");
  std::map<std::string, std::vector<double>> by_task;
  for (size_t step = 0; step < steps_.size(); ++step) by_task[steps_[step].task].push_back(step_costs[step]);
  for (auto& entry : by_task) std::ranges::sort(entry.second);
  std::vector<double> costs;
  for (const Step& step : steps_) {
    const std::vector<double>& own = by_task.at(step.task);
    costs.push_back(step.task.empty() ? 0 : own[own.size() / 2]);
  }
  return costs;
}

double TimedLibrary::cost_of_model(std::span<const double> step_costs) const {
  const std::vector<double> costs = steadied(step_costs);
  return std::reduce(costs.begin(), costs.end());
}

std::vector<LayerCost> TimedLibrary::costs_of_layers(std::span<const double> step_costs) const {
  std::vector<LayerCost> costs(layers_);
  for (size_t index = 0; const double cost : steadied(step_costs)) {
    const Step& step = steps_[index++];
    for (const size_t layer : step.layers)
      (step.only_encodes ? costs[layer].encoding : costs[layer].products) +=
          cost / static_cast<double>(step.layers.size());
  }
  return costs;
}

}  // namespace hone::quantize
