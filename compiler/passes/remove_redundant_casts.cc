#include "compiler/graph/functions.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

// Whether `wide` can represent every value of `narrow`.
bool holds(DType wide, DType narrow) {
  if (narrow == DType::boolean || wide == narrow) return true;
  if (wide == DType::boolean || size_of(wide) <= size_of(narrow)) return false;
  return is_float(wide) || (!is_float(narrow) && (is_signed_integer(wide) || !is_signed_integer(narrow)));
}

Replacement shorten(Rewriter& g, const Node& node) {
  const Node* earlier = is_function(node, "cast") ? g.function(node.inputs[0], "cast") : nullptr;
  if (earlier == nullptr) return {};
  const NodeId source = earlier->inputs[0];
  const DType from = g[source].type.dtype;
  const DType to = node.type.dtype;
  // An integer that overflows a narrower integer type wraps around, but saturates if it goes through a float.
  const bool changes_overflow =
      !is_float(from) && is_float(earlier->type.dtype) && !is_float(to) && !holds(to, from);
  if (!holds(earlier->type.dtype, from) || changes_overflow) return {};
  return from == to ? source : g.add(cast_function(from, to), {source});
}

}  // namespace

bool remove_redundant_casts(Graph& graph) { return apply_rule(graph, shorten); }

}  // namespace hone
