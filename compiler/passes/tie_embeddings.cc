#include <algorithm>
#include <cstring>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

// Compares in tiles of rows, so that the cache lines of both matrices are reused.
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

}  // namespace

bool tie_embeddings(Graph& graph) {
  std::vector<NodeId> tables;
  return apply_rule(graph, [&](Rewriter& g, const Node& node) -> Replacement {
    if (node.op == Operator(op::Gather{0}) && g.constant(node.inputs[0]) != nullptr)
      tables.push_back(node.inputs[0]);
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
