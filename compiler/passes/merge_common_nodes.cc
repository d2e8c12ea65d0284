#include <unordered_map>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {

bool merge_common_nodes(Graph& graph) {
  std::unordered_map<size_t, std::vector<NodeId>> seen;
  return apply_rule(graph, [&](Rewriter& g, const Node& node) -> Replacement {
    if (node.as<op::Input>() != nullptr || is_control(node.op)) return {};
    std::vector<NodeId>& alike = seen[hash_of(node)];
    for (const NodeId other : alike) {
      if (g[other].inputs == node.inputs && g[other].type == node.type && g[other].op == node.op)
        return other;
    }
    alike.push_back(g.next_id());
    return {};
  });
}

}  // namespace hone
