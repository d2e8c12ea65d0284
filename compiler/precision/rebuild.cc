#include "compiler/precision/rebuild.h"

namespace hone {

std::vector<NodeId> rebuild(const Graph& graph, Graph& copy, const std::function<NodeId(NodeId, Node)>& add) {
  copy = {.inputs = graph.inputs,
          .dims = graph.dims,
          .found_dims = graph.found_dims,
          .relations = graph.relations,
          .context = graph.context};
  std::vector<NodeId> moved;
  for (Node node : graph.nodes) {
    if (node.as<op::Input>() != nullptr || node.as<op::Constant>() != nullptr) {
      moved.push_back(static_cast<NodeId>(copy.nodes.size()));
      copy.nodes.push_back(std::move(node));
      continue;
    }
    for (NodeId& input : node.inputs) input = moved[input];
    moved.push_back(add(static_cast<NodeId>(moved.size()), std::move(node)));
  }
  for (size_t port = 0; port < graph.inputs.size(); ++port)
    copy.inputs[port].node = moved[graph.inputs[port].node];
  for (const Port& port : graph.outputs) copy.outputs.emplace_back(port).node = moved[port.node];
  return moved;
}

}  // namespace hone
