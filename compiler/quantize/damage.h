// Inside this folder: how much each layer's rounding, alone, changes a model's outputs.
//
// Building the model once for each layer and scheme would take hours, so two libraries serve them all. One
// has a twin of each layer in each scheme, beside the float32 layer and on its data. The other is the float32
// model with an extra input that is added to each layer's result. A probe gives it one twin's difference from
// its original, and zeros elsewhere.
#pragma once

#include "compiler/quantize/host_model.h"

namespace hone::quantize {

// A tensor that some scheme changes.
struct Point {
  NodeId node = 0;
  bool is_image = false;
  std::vector<NodeId> readers;  // Those that see the change, unless all do.
};

// The graph with one more input for each point. Gives where each node went.
std::vector<NodeId> add_disturbances(const Graph& graph, const std::vector<Point>& points, Graph& disturbed);

// Such a graph, whose first so many outputs are the model's.
class DisturbedModel {
 public:
  DisturbedModel(const Graph& disturbed, size_t points, size_t outputs);

  // With no disturbance at the points that `changes` lacks. The next run overwrites the results.
  const std::vector<Tensor>& run(const Sample& sample, const std::map<size_t, Tensor>& changes = {});
  // The model's outputs, to keep.
  std::vector<Tensor> exact_outputs(const Sample& sample);

  size_t outputs() const { return outputs_; }
  double seconds_for_a_run() const { return model_.seconds_for_a_run(); }

 private:
  HostModel model_;
  size_t outputs_;
  std::vector<Tensor> zeros_;
};

// One layer in one scheme. For each point that it changes, the output that has the changed values.
using Twin = std::map<size_t, size_t>;

// The square of the model's error for each layer and each of its twins. The first outputs of `twins` are the
// points' own values. Where there is not the time to probe every twin, a layer's first ones are probed, and
// the others count as harmful in step with their own differences.
std::vector<std::vector<double>> measure_damage(DisturbedModel& model, HostModel& twins,
                                                const std::vector<std::vector<Twin>>& layers,
                                                std::span<const Sample> samples, double seconds);

}  // namespace hone::quantize
