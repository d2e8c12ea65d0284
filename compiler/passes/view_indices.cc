#include "compiler/passes/view_indices.h"

#include "compiler/expr/rewrite.h"
#include "compiler/graph/node_kinds.h"

namespace hone {
namespace {

// Both shapes are split wherever their leading axes have equal element counts, and each piece is mapped
// separately. For [n, 12] to [n, 3, 4], the indices (i, j, k) come from (i, 4 j + k).
std::optional<Indices> behind_reshape(const Shape& from, const Shape& to, const Indices& at) {
  const auto count = [](const Shape& shape, int64_t end) {
    return element_count({shape.begin(), shape.begin() + end});
  };
  Indices indices;
  int64_t done = 0;
  for (int64_t end = 1; end <= std::ssize(from); ++end) {
    int64_t own_end = std::ssize(to);
    while (own_end >= done && count(to, own_end) != count(from, end)) --own_end;
    if (own_end < done) continue;
    const Shape piece(from.begin() + std::ssize(indices), from.begin() + end);
    if (!static_extents({piece.begin() + 1, piece.end()})) return {};
    const Expr position =
        flatten({at.begin() + done, at.begin() + own_end}, {to.begin() + done, to.begin() + own_end});
    for (const Expr& index : unflatten(position, piece)) indices.push_back(index);
    done = own_end;
  }
  return indices.size() == from.size() ? std::optional(indices) : std::nullopt;
}

}  // namespace

std::optional<Indices> indices_behind(const Rewriter& g, const Node& view, const Indices& at) {
  if (!is_view(view)) return {};
  const TensorType& source = g[view.inputs[0]].type;
  if (view.as<op::Reshape>() != nullptr) return behind_reshape(source.shape, view.type.shape, at);
  const Stage stage = define(view.op, {source}).result();
  const Expr read = substitute(stage.body, stage.axes, at);
  return read->op == Op::element ? std::optional(Indices(read->args.begin() + 2, read->args.end()))
                                 : std::nullopt;
}

}  // namespace hone
