// Exporters order and group the factors of GELU and SiLU in many ways, so a tree of multiplications is
// flattened into a list of factors before it is matched.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

constexpr int kMaxNesting = 3;

// A constant times some tensors.
struct Factors {
  double scale = 1;
  std::vector<NodeId> tensors;
};

// Adds the factors of `node` to `factors`. `x` stays one factor, even if it is itself a multiplication.
void collect(const Rewriter& g, const Node& node, NodeId x, int depth, Factors& factors) {
  const bool divides = is_function(node, "div");
  std::vector<NodeId> operands = node.inputs;
  if (is_function(node, "square")) operands.push_back(operands[0]);
  for (size_t side = 0; side < 2; ++side) {
    const Node& operand = g[operands[side]];
    const bool by_constant = is_function(operand, "div") && g.scalar(operand.inputs[1]);
    if (const std::optional<double> value = g.scalar(operands[side])) {
      factors.scale *= divides && side == 1 ? 1 / *value : *value;
    } else if (operands[side] != x && depth > 0 &&
               (by_constant || is_function(operand, "mul") || is_function(operand, "square"))) {
      collect(g, operand, x, depth - 1, factors);
    } else {
      factors.tensors.push_back(operands[side]);
    }
  }
}

// Constants are often written with few digits.
bool near(double a, double b) { return std::abs(a - b) <= 1e-6 * std::abs(b); }

Factors factors_of(const Rewriter& g, const Node& node, NodeId x) {
  Factors factors;
  if (is_function(node, "mul") || (is_function(node, "div") && g.scalar(node.inputs[1])))
    collect(g, node, x, kMaxNesting, factors);
  return factors;
}

bool is_power(const Rewriter& g, NodeId id, NodeId x, double scale, size_t exponent) {
  const Factors factors = factors_of(g, g[id], x);
  return near(factors.scale, scale) && factors.tensors == std::vector<NodeId>(exponent, x);
}

// If `id` is an add with one operand that satisfies `known`, the other operand.
Replacement other_term(const Rewriter& g, NodeId id, const std::function<bool(NodeId)>& known) {
  const Node* sum = g.function(id, "add");
  for (size_t side = 0; sum != nullptr && side < 2; ++side) {
    if (known(sum->inputs[side])) return sum->inputs[1 - side];
  }
  return {};
}

// sqrt(2 / pi) * (x + 0.044715 * x^3)
bool is_tanh_argument(const Rewriter& g, NodeId id, NodeId x) {
  const Factors factors = factors_of(g, g[id], x);
  if (factors.tensors.size() != 1 || !near(factors.scale, std::sqrt(2 / std::numbers::pi))) return false;
  const Replacement cube = other_term(g, factors.tensors[0], [&](NodeId term) { return term == x; });
  return cube && is_power(g, *cube, x, 0.044715, 3);
}

// The name of the activation of x that equals scale * x * gate, or null.
const char* activation(const Rewriter& g, NodeId x, NodeId gate, double scale) {
  if (g.function(gate, "sigmoid") != nullptr) return g[gate].inputs[0] == x && scale == 1 ? "silu" : nullptr;
  const Replacement curve = other_term(g, gate, [&](NodeId term) { return g.scalar(term) == 1; });
  if (!curve || !near(scale, 0.5)) return nullptr;
  const Node& node = g[*curve];
  if (is_function(node, "erf") && is_power(g, node.inputs[0], x, std::numbers::sqrt2 / 2, 1)) return "gelu";
  return is_function(node, "tanh") && is_tanh_argument(g, node.inputs[0], x) ? "gelu_tanh" : nullptr;
}

// A multiplication's operands, and the operands of those that are multiplications too.
std::vector<NodeId> candidates_for_x(const Rewriter& g, const Node& node) {
  std::vector<NodeId> candidates = node.inputs;
  for (const NodeId input : node.inputs) {
    if (g.function(input, "mul") != nullptr)
      std::ranges::copy(g[input].inputs, std::back_inserter(candidates));
  }
  return candidates;
}

Replacement recognize(Rewriter& g, const Node& node) {
  if (!is_function(node, "mul") || !is_float(node.type.dtype)) return {};
  for (const NodeId x : candidates_for_x(g, node)) {
    Factors factors = factors_of(g, node, x);
    if (factors.tensors.size() != 2 || std::erase(factors.tensors, x) != 1 || g.shape(x) != node.type.shape)
      continue;
    if (const char* name = activation(g, x, factors.tensors[0], factors.scale))
      return g.add_function(name, {x});
  }
  return {};
}

}  // namespace

bool recognize_activations(Graph& graph) { return apply_rule(graph, recognize); }

}  // namespace hone
