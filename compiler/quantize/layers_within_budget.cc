#include "compiler/quantize/layers_within_budget.h"

#include <algorithm>
#include <cmath>

#include "compiler/passes/pipeline.h"
#include "compiler/quantize/encodings.h"
#include "compiler/quantize/judge.h"

namespace hone::quantize {
namespace {

// The cost of an int8 multiply-add with fixed scales, relative to one in float32.
constexpr double kCostOfFixedScales = 0.25;
constexpr double kCostOfScaledRows = 0.3;

constexpr double kSecondsForDamage = 30;
constexpr int64_t kOpsetOfNegativeAxes = 11;

bool is_conv(const Operation* layer) { return layer->type == "Conv"; }

class Chooser {
 public:
  Chooser(const SourceModel& source, const std::vector<const Operation*>& layers, const Scales& scales,
          const Samples& samples)
      : source_(source), layers_(layers), scales_(scales), samples_(samples), original_(build_original()) {
    fit_rows();
  }

  std::vector<QuantizedLayer> choose(double budget, const std::function<void(const std::string&)>& tell) {
    tell("measuring what each layer adds to the model's error");
    const Ladder ladder = build_ladder();
    const Graph stored = source_.import();
    const Judge choosing(stored, original_, samples_.choosing, HUGE_VAL);
    const FinalJudge last(stored, original_, samples_, HUGE_VAL);
    const auto model_at = [&](size_t rung, size_t samples) {
      const std::vector<QuantizedLayer> layers = layers_at(ladder, rung);
      tell("trying " + std::to_string(layers.size()) + " quantised layers on " + std::to_string(samples) +
           " samples");
      return HostModel(optimize(source_.import_written(source_.write(scales_, layers))));
    };
    const auto by_choosing = [&](size_t rung) {
      HostModel model = model_at(rung, choosing.samples());
      return choosing.judge(model);
    };
    const auto by_last = [&](size_t rung) {
      HostModel model = model_at(rung, last.samples());
      return last.judge(model, budget);
    };
    return layers_at(ladder, climb(ladder, budget, {by_choosing, by_last, [] { return true; }}).rung);
  }

 private:
  // The float model with disturbance inputs. Its outputs are the model's, and then each layer's input.
  DisturbedModel build_original() {
    std::vector<std::string> names;
    for (const onnx_import::Declaration& output : source_.model.graph.outputs) names.push_back(output.name);
    const size_t outputs = names.size();
    for (const Operation* layer : layers_) names.insert(names.end(), {layer->outputs[0], layer->inputs[0]});
    const Graph graph = source_.import(names);
    std::vector<Point> points;
    for (const Operation* layer : layers_) {
      const NodeId result = graph.outputs[outputs + 2 * points.size()].node;
      const Shape& shape = graph[result].type.shape;
      const int64_t columns = shape.empty() ? 1 : (is_conv(layer) ? shape[1] : shape.back())->range.max;
      products_.push_back(static_cast<double>(element_count(shape)->range.max) /
                          static_cast<double>(columns) *
                          static_cast<double>(source_.facts.constants.at(layer->inputs[1]).size()));
      points.push_back({result, is_conv(layer)});
    }
    Graph disturbed;
    const std::vector<NodeId> moved = add_disturbances(graph, points, disturbed);
    disturbed.outputs.resize(outputs);
    for (size_t index = 0; index < layers_.size(); ++index)
      add_output(disturbed, moved[graph.outputs[outputs + 2 * index + 1].node], is_conv(layers_[index]));
    return {optimize(std::move(disturbed)), points.size(), outputs};
  }

  void fit_rows() {
    std::map<size_t, std::pair<WeightColumns, ChannelStatistics>> matmuls;
    for (size_t index = 0; index < layers_.size(); ++index) {
      candidates_.push_back({{layers_[index]}});
      const std::optional<WeightColumns> weights = columns_of(*layers_[index], source_.facts);
      if (weights && source_.model.opset >= kOpsetOfNegativeAxes)
        matmuls.try_emplace(index, *weights, weights->channels);
    }
    for (const Sample& sample : samples_.runs) {
      const std::vector<Tensor>& results = original_.run(sample);
      for (auto& [index, own] : matmuls)
        own.second.add(results[original_.outputs() + index].elements<float>());
    }
    for (const auto& [index, own] : matmuls) {
      if (own.second.is_usable())
        candidates_[index].push_back(
            {layers_[index], {Scheme::int8_rows, own.second.fit(Scheme::int8_rows, {&own.first, 1}, false)}});
    }
  }

  Ladder build_ladder() {
    std::vector<QuantizedLayer> all;
    std::vector<std::vector<Twin>> twins(layers_.size());
    for (size_t index = 0; index < layers_.size(); ++index) {
      for (const QuantizedLayer& candidate : candidates_[index]) {
        twins[index].push_back({{index, layers_.size() + all.size()}});
        all.push_back(candidate);
      }
    }
    std::vector<std::string> names;
    const std::string written = write_twins(source_.bytes, source_.facts, scales_, all, names);
    std::vector<const Operation*> owners = layers_;
    for (const QuantizedLayer& twin : all) owners.push_back(twin.operation);
    for (size_t index = layers_.size(); index-- > 0;) names.insert(names.begin(), layers_[index]->outputs[0]);
    Graph twinned = source_.import_written(written, names);
    for (const Port& port : std::exchange(twinned.outputs, {}))
      add_output(twinned, port.node, is_conv(owners[twinned.outputs.size()]));
    HostModel model(optimize(std::move(twinned)));

    std::vector<std::vector<Option>> options;
    double cost = 0;
    for (const std::vector<double>& damages :
         measure_damage(original_, model, twins, samples_.choosing, kSecondsForDamage)) {
      const double products = products_[options.size()];
      options.push_back({{products}, {kCostOfFixedScales * products, damages[0]}});
      if (damages.size() > 1) options.back().push_back({kCostOfScaledRows * products, damages[1]});
      cost += products;
    }
    return {options, cost};
  }

  std::vector<QuantizedLayer> layers_at(const Ladder& ladder, size_t rung) const {
    std::vector<QuantizedLayer> chosen;
    for (size_t index = 0; const size_t option : ladder.options_at(rung)) {
      if (option > 0) chosen.push_back(candidates_[index][option - 1]);
      ++index;
    }
    return chosen;
  }

  const SourceModel& source_;
  const std::vector<const Operation*>& layers_;
  const Scales& scales_;
  const Samples& samples_;
  std::vector<double> products_;  // Each layer's multiply-adds.
  DisturbedModel original_;
  std::vector<std::vector<QuantizedLayer>> candidates_;  // For each layer, with fixed scales first.
};

}  // namespace

std::vector<QuantizedLayer> layers_within_budget(const SourceModel& source,
                                                 const std::vector<const Operation*>& layers,
                                                 const Scales& scales, const Samples& samples,
                                                 const Options& options) {
  return Chooser(source, layers, scales, samples).choose(options.max_error, options.on_progress);
}

}  // namespace hone::quantize
