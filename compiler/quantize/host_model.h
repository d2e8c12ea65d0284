// Inside this folder: a graph that is compiled for this machine, and runs on samples.
#pragma once

#include "compiler/library/running_library.h"
#include "compiler/quantize/samples.h"

namespace hone::quantize {

// A copy of the graph with only its ports and dimensions, so that it holds no weights.
Graph ports_of(const Graph& graph);

// Adds the node to the outputs. An image is transposed to channels last, which is how kernels write it.
void add_output(Graph& graph, NodeId node, bool is_image);

class HostModel {
 public:
  explicit HostModel(const Graph& graph);
  // Loads a library that was already built from the graph, and whose symbols start with `name`.
  HostModel(const Graph& graph, const std::filesystem::path& library, const std::string& name);

  // The graph's inputs are the sample's, and then `more`. The next run overwrites the results.
  const std::vector<Tensor>& run(const Sample& sample, const std::vector<Tensor>& more = {});

  const Graph& ports() const { return ports_; }
  double seconds_for_a_run() const { return seconds_ / std::max(runs_, 1.0); }

 private:
  Graph ports_;
  RunningLibrary library_;
  RunningLibrary::Session session_;
  double seconds_ = 0;
  double runs_ = 0;
};

}  // namespace hone::quantize
