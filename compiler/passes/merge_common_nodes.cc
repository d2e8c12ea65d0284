#include <string_view>
#include <unordered_map>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

// Weights that differ at all nearly always differ this early.
constexpr size_t kHashedBytes = 512;

size_t hash_of(const Node& node) {
  size_t hash = node.op.index();
  const auto mix = [&](size_t value) { hash = (hash ^ value) * 0x9e3779b97f4a7c15U + (hash >> 29); };
  for (const NodeId input : node.inputs) mix(input);
  for (const Expr& extent : node.type.shape) mix(extent->hash);
  if (const auto* function = node.as<op::Elementwise>()) mix(function->formula->hash);
  if (const auto* slice = node.as<op::Slice>()) {
    for (const Expr& start : slice->starts) mix(start->hash);
  }
  if (const auto* constant = node.as<op::Constant>()) {
    const std::span<std::byte> bytes = constant->value.bytes();
    mix(std::hash<std::string_view>()(
        {reinterpret_cast<const char*>(bytes.data()), std::min(bytes.size(), kHashedBytes)}));
  }
  return hash;
}

}  // namespace

bool merge_common_nodes(Graph& graph) {
  std::unordered_map<size_t, std::vector<NodeId>> seen;
  return apply_rule(graph, [&](Rewriter& g, const Node& node) -> Replacement {
    if (node.as<op::Input>() != nullptr) return {};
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
