#include <map>

#include "compiler/graph/attention.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "support/error.h"

namespace hone {
namespace {

NodeId converted(Rewriter& g, NodeId id, DType dtype) {
  return g.add(op::Elementwise{"cast", cast(dtype, argument(0, g[id].type.dtype))}, {id});
}

}  // namespace

void narrow_caches(Graph& graph) {
  const std::vector<std::vector<NodeId>> users = users_of(graph);
  std::map<NodeId, Port*> appends;
  for (int64_t from_end = 1; from_end <= std::ssize(graph.inputs); ++from_end) {
    const Port& input = graph.inputs.end()[-from_end];
    if (input.role < Port::Role::cache || graph[input.node].type.dtype != DType::float32) continue;
    Port& output = graph.outputs.end()[-from_end];
    const Node& present = graph[output.node];
    if (present.as<op::Concat>() == nullptr || users[input.node] != std::vector{output.node})
      throw bad_input("--cache-precision: something else than one concat reads '" + input.name +
                      "', such as a branch");
    graph.nodes[input.node].type.dtype = DType::float16;
    appends[output.node] = &output;
  }

  // Each concat becomes a float16 concat and a cast back to float32. Attention and the cache's output bypass
  // the cast.
  NodeId next = 0;
  std::map<NodeId, NodeId> narrow;
  apply_rule(graph, [&](Rewriter& g, const Node& node) -> Replacement {
    std::vector<NodeId> inputs = node.inputs;
    if (appends.contains(next++)) {
      for (NodeId& input : inputs)
        input = g[input].type.dtype == DType::float16 ? input : converted(g, input, DType::float16);
      const NodeId joined = g.add(node.op, inputs);
      return narrow.emplace(converted(g, joined, DType::float32), joined).first->first;
    }
    if (node.as<op::Attention>() == nullptr) return {};
    for (const int64_t input : {kKeys, kValues})
      inputs[input] = narrow.contains(inputs[input]) ? narrow.at(inputs[input]) : inputs[input];
    return g.add(node.op, inputs);
  });
  for (const auto& [concat, output] : appends) output->node = narrow.at(output->node);
  remove_dead_nodes(graph);
}

}  // namespace hone
