#include <algorithm>
#include <cstring>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

const Operator kSwap = op::Transpose{{1, 0}};

// Tiles keep both matrices' lines in the cache.
bool is_transpose_of(const Tensor& a, const Tensor& b) {
  constexpr int64_t kTile = 16;
  if (a.dtype() != b.dtype() || a.shape().size() != 2 || b.shape() != std::vector{a.shape()[1], a.shape()[0]})
    return false;
  const int64_t rows = a.shape()[0];
  const int64_t columns = a.shape()[1];
  const int64_t bytes = size_of(a.dtype());
  for (int64_t first = 0; first < rows; first += kTile) {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = first; row < std::min(first + kTile, rows); ++row) {
        if (std::memcmp(&a.bytes()[(row * columns + column) * bytes],
                        &b.bytes()[(column * rows + row) * bytes], bytes) != 0)
          return false;
      }
    }
  }
  return true;
}

// Rows of a constant's transpose are its columns.
Replacement gather_columns(Rewriter& g, const Node& gather) {
  const Node& table = g[gather.inputs[0]];
  if (table.op != kSwap || g.constant(table.inputs[0]) == nullptr || g.used_once(table.inputs[0])) return {};
  op::Transpose to_last;
  for (int64_t axis = 1; axis <= std::ssize(gather.type.shape); ++axis)
    to_last.permutation.push_back(axis % std::ssize(gather.type.shape));
  return g.add(to_last, {g.add(op::Gather{1}, {table.inputs[0], gather.inputs[1]})});
}

}  // namespace

bool tie_embeddings(Graph& graph) {
  std::vector<NodeId> tables;
  return apply_rule(graph, [&](Rewriter& g, const Node& node) -> Replacement {
    if (node.op == Operator(op::Gather{0})) {
      if (g.constant(node.inputs[0]) != nullptr) tables.push_back(node.inputs[0]);
      return gather_columns(g, node);
    }
    const auto* matmul = node.as<op::MatMul>();
    const Tensor* weights = matmul != nullptr ? g.constant(node.inputs[1]) : nullptr;
    if (weights == nullptr) return {};
    const auto table =
        std::ranges::find_if(tables, [&](NodeId id) { return is_transpose_of(*g.constant(id), *weights); });
    if (table == tables.end()) return {};
    return g.add(op::MatMul{matmul->transpose_a, !matmul->transpose_b, matmul->arithmetic},
                 {node.inputs[0], *table});
  });
}

}  // namespace hone
