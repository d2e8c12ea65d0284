#include <map>

#include "compiler/eval/interpreter.h"
#include "compiler/graph/functions.h"
#include "compiler/passes/integer_passes.h"
#include "compiler/passes/quantized_nodes.h"
#include "support/error.h"

namespace hone {
namespace {

constexpr size_t kMostNodes = 32;

// Composes elementwise nodes into one formula of a single 8-bit tensor, `source`.
struct Composition {
  const Rewriter& g;
  std::optional<NodeId> source;
  std::map<NodeId, Expr> known;

  // Returns an undefined Expr if the node is not such a function.
  Expr of(const Node& node) {
    const auto* function = node.as<op::Elementwise>();
    if (function == nullptr) return {};
    std::vector<Expr> operands;
    for (const NodeId input : node.inputs) {
      if (!operands.emplace_back(at(input)).defined()) return {};
    }
    return apply_formula(*function, operands);
  }

  Expr at(NodeId id) {
    if (g.scalar(id)) return constant_at(*g.constant(id), 0);
    if (known.contains(id)) return known.at(id);
    if (is_8_bit(g[id].type.dtype))
      return (source = source.value_or(id)) == id ? argument(0, g[id].type.dtype) : Expr();
    if (known.size() == kMostNodes) return {};
    known[id] = {};
    return known[id] = of(g[id]);
  }
};

Replacement tabulate(Rewriter& g, const Node& node) {
  if (!is_function(node, "quantize") || g[node.inputs[0]].as<op::Elementwise>() == nullptr) return {};
  Composition composition{g};
  const Expr formula = composition.of(node);
  if (!formula.defined() || !composition.source || g.shape(*composition.source) != node.type.shape) return {};
  const DType from = g[*composition.source].type.dtype;
  Tensor bytes(from, {256});
  for (int64_t i = 0; i < bytes.size(); ++i) bytes.set_integer(i, range_of(from).min + i);
  Tensor results;
  try {
    results = evaluate(define(op::Elementwise{"table", formula}, {{from, {bytes.size()}}}), {bytes});
  } catch (const Error& error) {
    // A table cannot report that a byte gives NaN, so the function stays in float with its run-time check.
    if (error.fault() == Fault::bad_input) return {};
    throw;
  }
  std::vector<int64_t> entries(bytes.size());
  for (int64_t i = 0; i < bytes.size(); ++i) entries[i] = results.integer_at(i);
  return g.add(table_function(from, node.type.dtype, entries), {*composition.source});
}

}  // namespace

bool tabulate_functions(Graph& graph) { return apply_rule(graph, tabulate); }

}  // namespace hone
