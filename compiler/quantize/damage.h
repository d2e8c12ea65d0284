// Inside this folder: how much each layer's rounding, alone, changes a model's outputs.
//
// Building the model once for each layer and scheme would take hours, so two libraries serve them all. One
// has a twin (a lower-precision copy) of each layer in each scheme, beside the float32 layer and on the same
// input. The other is the float32 model with an extra input that is added to each layer's result. A probe
// sets one such input to a twin's difference from its original, and the others to zero.
//
// For example, if a twin's result is 2% off and its probe moves the model's output by 1%, its gain is 0.01^2
// / 0.02^2 = 0.25. Its damage is that gain times its squared difference over all the samples seen.
#pragma once

#include "compiler/quantize/host_model.h"

namespace hone::quantize {

// A tensor that some scheme changes.
struct Point {
  NodeId node = 0;
  bool is_image = false;
  std::vector<NodeId> readers;  // The nodes that read the changed values. Empty if all readers do.
};

// Copies the graph into `disturbed`, with an extra input added to each point. Returns each node's new id.
std::vector<NodeId> add_disturbances(const Graph& graph, const std::vector<Point>& points, Graph& disturbed);

// Runs a graph from `add_disturbances`. Its first `outputs` outputs are the model's own.
class DisturbedModel {
 public:
  DisturbedModel(const Graph& disturbed, size_t points, size_t outputs);

  // Runs with `changes` added at their points, and zeros at the others. The next run overwrites the results.
  const std::vector<Tensor>& run(const Sample& sample, const std::map<size_t, Tensor>& changes = {});
  // A copy of the undisturbed model's outputs, which later runs do not overwrite.
  std::vector<Tensor> exact_outputs(const Sample& sample);

  size_t outputs() const { return outputs_; }
  double seconds_for_a_run() const { return model_.seconds_for_a_run(); }

 private:
  HostModel model_;
  size_t outputs_;
  std::vector<Tensor> zeros_;
};

// One layer in one scheme. Maps each point that it changes to the output of the twins' model that holds the
// changed values.
using Twin = std::map<size_t, size_t>;

// Returns the damage (the model's squared error) of each twin of each layer. The first outputs of `twins` are
// the points' unchanged values. If there is no time to probe every twin, only each layer's first ones are
// probed, and the others' damage is estimated in proportion to their own differences.
std::vector<std::vector<double>> measure_damage(DisturbedModel& model, HostModel& twins,
                                                const std::vector<std::vector<Twin>>& layers,
                                                std::span<const Sample> samples, double seconds);

}  // namespace hone::quantize
