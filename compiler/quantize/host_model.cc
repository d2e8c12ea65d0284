#include "compiler/quantize/host_model.h"

#include "support/host.h"
#include "support/sleep.h"

namespace hone::quantize {
namespace {

// More threads gain little at one sample per run, and a server's other jobs need the cores.
int threads() { return std::min(usable_cores(), 8); }

RunningLibrary compile(const Graph& graph) {
  const Machine machine{parse_target("host"), threads()};
  return {partition(graph, machine.target), machine};
}

std::vector<TensorType> output_types(const Graph& graph) {
  std::vector<TensorType> types;
  for (const Port& port : graph.outputs) types.push_back(graph[port.node].type);
  return types;
}

}  // namespace

Graph ports_of(const Graph& graph) {
  Graph ports{.inputs = graph.inputs, .outputs = graph.outputs, .dims = graph.dims};
  for (std::vector<Port>* side : {&ports.inputs, &ports.outputs}) {
    for (Port& port : *side) {
      ports.nodes.push_back({.type = graph[port.node].type});
      port.node = static_cast<NodeId>(ports.nodes.size() - 1);
    }
  }
  return ports;
}

void add_output(Graph& graph, NodeId node, bool is_image) {
  if (is_image) node = graph.add(op::Transpose{channels_last_order(graph[node].type.shape.size())}, {node});
  graph.outputs.push_back({"tensor " + std::to_string(graph.outputs.size()), node});
}

HostModel::HostModel(const Graph& graph)
    : ports_(ports_of(graph)), library_(compile(graph)), session_(library_, threads()) {}

HostModel::HostModel(const Graph& graph, const std::filesystem::path& library, const std::string& name)
    : ports_(ports_of(graph)), library_(output_types(graph), library, name), session_(library_, threads()) {}

const std::vector<Tensor>& HostModel::run(const Sample& sample, const std::vector<Tensor>& more) {
  const double start = steady_seconds();
  session_.rewind();
  std::vector<Tensor> inputs = sample;
  inputs.insert(inputs.end(), more.begin(), more.end());
  const std::vector<Tensor>& results = session_.run(inputs, dims_of(ports_, sample));
  seconds_ += steady_seconds() - start;
  ++runs_;
  return results;
}

}  // namespace hone::quantize
