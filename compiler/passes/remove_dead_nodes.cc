#include "compiler/passes/passes.h"

namespace hone {

bool remove_dead_nodes(Graph& graph) {
  std::vector<bool> live(graph.nodes.size());
  for (const Port& port : graph.inputs) live[port.node] = true;
  for (const Port& port : graph.outputs) live[port.node] = true;
  for (size_t id = live.size(); id-- > 0;) {
    if (!live[id]) continue;
    for (const NodeId input : graph.nodes[id].inputs) live[input] = true;
  }

  std::vector<NodeId> moved(live.size());
  std::vector<Node> kept;
  for (size_t id = 0; id < live.size(); ++id) {
    if (!live[id]) continue;
    moved[id] = static_cast<NodeId>(kept.size());
    for (NodeId& input : kept.emplace_back(std::move(graph.nodes[id])).inputs) input = moved[input];
  }
  graph.nodes = std::move(kept);
  for (Port& port : graph.inputs) port.node = moved[port.node];
  for (Port& port : graph.outputs) port.node = moved[port.node];
  return graph.nodes.size() < live.size();
}

}  // namespace hone
