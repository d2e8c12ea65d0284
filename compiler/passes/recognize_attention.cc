// Matches matmul(softmax(matmul(q, k^T) * scale + mask), v), in the forms that exporters write. The scale may
// be on either operand or on the scores. The mask may be added, or applied by a `where`. NaN may be replaced
// by zero after the softmax. Keys and values may be repeated for each head of a group.
#include <algorithm>
#include <array>
#include <utility>

#include "compiler/graph/attention.h"
#include "compiler/graph/shapes.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/view_indices.h"

namespace hone {
namespace {

// One scale or mask that is applied to the scores. `keeps` and `drops` are the conditions of a `where`.
struct Term {
  enum class Role : uint8_t { factor, divisor, addend, keeps, drops } role;
  NodeId node = 0;
  double fill = 0;  // For `keeps` and `drops`: the value that replaces a masked score.
};

bool is_plain_matmul(const Node& node) {
  const auto* matmul = node.as<op::MatMul>();
  return matmul != nullptr && !matmul->transpose_a && matmul->arithmetic == op::Arithmetic::plain &&
         node.type.dtype == DType::float32 && node.type.shape.size() == 4;
}

// If the node multiplies or divides an operand by a scalar, appends the scalar to `terms` and returns the
// operand.
Replacement unscaled(const Rewriter& g, const Node& node, std::vector<Term>& terms) {
  const bool divides = is_function(node, "div");
  if (!divides && !is_function(node, "mul")) return {};
  for (size_t side = 0; side < (divides ? 1 : 2); ++side) {
    const NodeId scale = node.inputs[1 - side];
    if (!element_count(g.shape(scale)).is(1) || g.shape(node.inputs[side]) != node.type.shape) continue;
    terms.push_back({divides ? Term::Role::divisor : Term::Role::factor, scale});
    return node.inputs[side];
  }
  return {};
}

// Walks back from the scores to the QK^T matmul, and collects the scales and masks in `terms`. Masks must be
// applied after any scale, so the walk must meet them first.
Replacement product_behind(const Rewriter& g, NodeId id, std::vector<Term>& terms, bool is_scaled = false) {
  constexpr size_t kMostTerms = 8;
  const Node& node = g[id];
  if (!g.used_once(id) || terms.size() > kMostTerms) return {};
  if (is_plain_matmul(node)) return id;
  if (const Replacement operand = unscaled(g, node, terms)) return product_behind(g, *operand, terms, true);
  const bool selects = is_function(node, "where");
  if (is_scaled || (!selects && !is_function(node, "add"))) return {};
  for (size_t side = selects ? 1 : 0; side < node.inputs.size(); ++side) {
    const double fill = selects ? g.scalar(node.inputs[3 - side]).value_or(0) : 0;
    if ((selects && !(fill <= kMasking)) || g.shape(node.inputs[side]) != node.type.shape) continue;
    std::vector<Term> more = terms;
    more.push_back(selects ? Term{side == 1 ? Term::Role::keeps : Term::Role::drops, node.inputs[0], fill}
                           : Term{Term::Role::addend, node.inputs[1 - side]});
    if (const Replacement product = product_behind(g, node.inputs[side], more)) {
      terms = more;
      return product;
    }
  }
  return {};
}

// The keys or the values as [batch, key heads, positions, size], from before they were repeated for each
// query head or cast from float16. If `terms` is given, scales are skipped too, and appended to it.
NodeId unrepeated(Rewriter& g, NodeId operand, bool is_transposed, std::vector<Term>* terms) {
  Shape shape = g.shape(operand);
  if (is_transposed) std::swap(shape[2], shape[3]);
  const Indices i = map_stage(shape, [](const Indices&) { return 0; }).axes;
  Indices at = i;
  if (is_transposed) std::swap(at[2], at[3]);
  Replacement found;
  std::vector<Term> scales;
  for (NodeId id = operand;;) {
    const Shape& own = g.shape(id);
    const bool divides = own.size() == 4 && own[1].as_integer() > 0 && (shape[1] % own[1]).is(0);
    if (divides && own == Shape{shape[0], own[1], shape[2], shape[3]}) {
      const Indices wanted{i[0], i[1] / (shape[1] / own[1]), i[2], i[3]};
      if (std::ranges::all_of(std::array{0, 1, 2, 3},
                              [&](int axis) { return own[axis].is(1) || at[axis] == wanted[axis]; })) {
        found = id;
        if (terms != nullptr) std::ranges::move(std::exchange(scales, {}), std::back_inserter(*terms));
      }
    }
    if (const std::optional<Indices> behind = indices_behind(g, g[id], at)) {
      at = *behind;
      id = g[id].inputs[0];
    } else if (const auto* function = g[id].as<op::Elementwise>();
               function != nullptr &&
               function->formula == cast(DType::float32, argument(0, DType::float16))) {
      id = g[id].inputs[0];
    } else if (const Replacement next = terms != nullptr && g[id].type.dtype == g[operand].type.dtype
                                            ? unscaled(g, g[id], scales)
                                            : Replacement()) {
      id = *next;
    } else {
      return found ? *found : g.add(op::Transpose{{0, 1, 3, 2}}, {operand});
    }
  }
}

op::Attention with_terms(const Rewriter& g, NodeId queries, const Shape& scores,
                         const std::vector<Term>& terms, std::vector<NodeId>& inputs) {
  const auto read = [&](NodeId id, const Indices& i) {
    inputs.push_back(id);
    return element(std::ssize(inputs) - 1, g[id].type.dtype, broadcast_indices(i, g.shape(id)));
  };
  op::Attention op;
  op.query = map_stage(g.shape(queries), [&](const Indices& i) {
    Expr query = read(queries, i);
    for (const Term& term : terms) {
      if (term.role > Term::Role::divisor) continue;
      const Expr scale = read(term.node, Indices(g.shape(term.node).size(), 0));
      query = term.role == Term::Role::factor ? query * scale : query / scale;
    }
    return query;
  });
  if (std::ranges::none_of(terms, [](const Term& term) { return term.role > Term::Role::divisor; }))
    return op;
  op.bias_selects =
      std::ranges::any_of(terms, [](const Term& term) { return term.role > Term::Role::addend; });
  op.bias = map_stage(scores, [&](const Indices& i) {
    Expr bias;
    for (auto term = terms.rbegin(); term != terms.rend(); ++term) {
      if (term->role <= Term::Role::divisor) continue;
      const Expr value = read(term->node, i);
      if (term->role == Term::Role::addend) {
        bias = bias.defined() ? bias + value : value;
      } else {
        bias = select(term->role == Term::Role::keeps ? value : !value, bias.defined() ? bias : real(0),
                      real(term->fill));
      }
    }
    return bias;
  });
  return op;
}

Replacement recognize(Rewriter& g, const Node& node, int64_t largest_head) {
  if (!is_plain_matmul(node)) return {};
  NodeId weights = node.inputs[0];
  const Node* guard = g.function(weights, "where");
  const Node* test = guard != nullptr ? g.function(guard->inputs[0], "is_nan") : nullptr;
  const bool zeroes_nan =
      test != nullptr && g.scalar(guard->inputs[1]) == 0 && test->inputs[0] == guard->inputs[2];
  if (zeroes_nan) weights = guard->inputs[2];
  const Shape scores = g.shape(weights);
  if (g[weights].op != Operator(op::Softmax{3}) || scores.size() != 4) return {};
  std::vector<Term> terms;
  const Replacement product = product_behind(g, g[weights].inputs[0], terms);
  if (!product) return {};

  const NodeId queries = g[*product].inputs[0];
  const NodeId keys = g[*product].inputs[1];
  for (const NodeId operand : {queries, keys, node.inputs[1]}) {
    const Shape& shape = g.shape(operand);
    if (shape.size() != 4 || shape[0] != scores[0] || shape[1] != scores[1]) return {};
  }
  if (!static_extents({scores[1], g.shape(queries)[3], node.type.shape[3]}) ||
      element_count(scores)->range.min == 0 ||
      std::max(g.shape(queries)[3]->integer, node.type.shape[3]->integer) > largest_head)
    return {};
  std::vector<NodeId> inputs{unrepeated(g, keys, !g[*product].as<op::MatMul>()->transpose_b, &terms),
                             unrepeated(g, node.inputs[1], node.as<op::MatMul>()->transpose_b, nullptr)};
  if (g.shape(inputs[kKeys])[1] != g.shape(inputs[kValues])[1]) return {};
  op::Attention op = with_terms(g, queries, scores, terms, inputs);
  op.zeroes_nan = zeroes_nan;
  return g.add(op, inputs, g[weights].name);
}

}  // namespace

bool recognize_attention(Graph& graph, int64_t largest_head) {
  return apply_rule(graph, [&](Rewriter& g, const Node& node) { return recognize(g, node, largest_head); });
}

}  // namespace hone
