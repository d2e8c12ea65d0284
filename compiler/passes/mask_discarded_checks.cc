// Models guard an operator with a selection, as in where(is_nan(x), -1, cast(x)). Both sides are computed for
// every element, so each run-time check that feeds one side gets the condition as an extra operand, and fails
// only where that side is selected.
#include <algorithm>
#include <set>

#include "compiler/expr/rewrite.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

constexpr int kDeepest = 16;  // The most functions between a check and the selection.

// A copy of the node in which its checks, and those of its producers, apply only where `condition` equals
// `is_taken_if`. Returns nothing if there are no checks.
Replacement masked(Rewriter& g, NodeId id, NodeId condition, bool is_taken_if, int depth) {
  const Node& node = g[id];
  const auto* function = node.as<op::Elementwise>();
  // A quantise is left alone, so that the integer passes still recognise it.
  if (function == nullptr || !g.used_once(id) || depth == kDeepest || function->name == "quantize") return {};
  std::vector<NodeId> inputs = node.inputs;
  for (const NodeId input : std::set(node.inputs.begin(), node.inputs.end()))
    std::ranges::replace(inputs, input, masked(g, input, condition, is_taken_if, depth + 1).value_or(input));

  const Expr chosen = argument(std::ssize(inputs), DType::boolean);
  const Expr formula = rewrite(function->formula, [&](const Expr& it) {
    return it->op == Op::require
               ? with_args(it, {it->args[0] || (is_taken_if ? !chosen : chosen), it->args[1]})
               : it;
  });
  if (formula == function->formula)
    return inputs == node.inputs ? Replacement() : g.add(node.op, inputs, node.name);
  inputs.push_back(condition);
  return g.add(op::Elementwise{"masked_" + function->name, formula}, inputs, node.name);
}

Replacement mask(Rewriter& g, const Node& node) {
  const std::vector<NodeId>& in = node.inputs;
  if (!is_function(node, "where") || in[1] == in[2] || in[0] == in[1] || in[0] == in[2]) return {};
  const Replacement then = masked(g, in[1], in[0], true, 0);
  const Replacement otherwise = masked(g, in[2], in[0], false, 0);
  if (!then && !otherwise) return {};
  return g.add(node.op, {in[0], then.value_or(in[1]), otherwise.value_or(in[2])});
}

}  // namespace

bool mask_discarded_checks(Graph& graph) { return apply_rule(graph, mask); }

}  // namespace hone
