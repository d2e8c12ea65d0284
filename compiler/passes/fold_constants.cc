#include <algorithm>

#include "compiler/eval/interpreter.h"
#include "compiler/expr/rewrite.h"
#include "compiler/passes/integer_passes.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "support/error.h"

namespace hone {
namespace {

// A folded result may have this many more elements than its inputs. A larger one is cheaper to compute at run
// time than to store.
constexpr int64_t kMaxGrowth = int64_t{1} << 16;

// The most interpreter steps to spend on one node, which take a second or two.
constexpr int64_t kMaxSteps = int64_t{1} << 28;

// Concatenates by copying rows. Merged weights are large, and this is many times faster than the interpreter.
Tensor join(const std::vector<Tensor>& parts, int64_t axis, const std::vector<int64_t>& extents) {
  Tensor joined(parts[0].dtype(), extents);
  const int64_t rows = element_count(shape_of({extents.begin(), extents.begin() + axis}))->integer;
  std::byte* next = joined.bytes().data();
  for (int64_t row = 0; row < rows; ++row) {
    for (const Tensor& part : parts) {
      const int64_t length = std::ssize(part.bytes()) / rows;
      next = std::copy_n(part.bytes().data() + row * length, length, next);
    }
  }
  return joined;
}

Replacement fold(Rewriter& g, const Node& node) {
  if (node.as<op::Input>() != nullptr || node.as<op::Constant>() != nullptr || is_control(node.op)) return {};
  const std::optional<std::vector<int64_t>> extents = static_extents(node.type.shape);
  if (!extents) return {};
  if (element_count(node.type.shape).is(0)) return g.add_constant(Tensor(node.type.dtype, *extents));

  std::vector<Tensor> inputs;
  std::vector<TensorType> types;
  int64_t given = 0;
  for (const NodeId input : node.inputs) {
    if (g.constant(input) == nullptr) return {};
    inputs.push_back(*g.constant(input));
    types.push_back(g[input].type);
    given += inputs.back().size();
  }
  if (node.as<op::Reshape>() != nullptr) return g.add_constant(inputs[0].reshaped(*extents));
  if (element_count(node.type.shape)->integer > given + kMaxGrowth) return {};

  const Definition definition = define(node.op, types);
  if (reads_dimensions(definition) || steps_of(definition) > kMaxSteps) return {};
  try {
    const auto* concat = node.as<op::Concat>();
    const NodeId folded = g.add_constant(concat != nullptr ? join(inputs, concat->axis, *extents)
                                                           : evaluate(definition, inputs));
    for (const NodeId input : node.inputs) g.release(input);
    return folded;
  } catch (const Error& error) {
    throw error.within("node '" + node.name + "'");
  }
}

}  // namespace

bool fold_constants(Graph& graph) { return apply_rule(graph, fold); }

bool fold_unquantized_constants(Graph& graph) {
  return apply_rule(graph, [](Rewriter& g, const Node& node) {
    const bool widens = is_function(node, "dequantize") || is_function(node, "centre");
    return widens && is_8_bit(g[node.inputs[0]].type.dtype) ? Replacement() : fold(g, node);
  });
}

}  // namespace hone
