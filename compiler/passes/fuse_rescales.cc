// Matches a quantise's input as clips around a linear function of integer tensors. With scales s and t and
// zero points p and q,
//   relu(dequantize(a) + dequantize(b)) is max(s a + t b - (s p + t q), 0).
// The clips narrow the result's range, and fixed_point.h computes the sum, divided by the result's scale.
#include <algorithm>
#include <cmath>

#include "compiler/passes/fixed_point.h"
#include "compiler/passes/integer_passes.h"

namespace hone {
namespace {

// The deepest nesting of arithmetic to match. A shared operand is walked once for each use.
constexpr int kDeepest = 8;
constexpr size_t kMostTerms = 4;
constexpr double kMostRounding = 1.0 / 64;  // In quantisation steps of the result.

std::optional<Tensor> reals_of(const Rewriter& g, NodeId id) {
  const std::optional<Tensor> value = value_of(g, id);
  if (!value || value->size() == 0) return {};
  Tensor reals(DType::float64, value->shape());
  for (int64_t i = 0; i < reals.size(); ++i) reals.set_real(i, value->real_at(i));
  return reals;
}

// An upper bound on the magnitude of a node's integers. The lower it is, the more fraction bits a rescale has
// room for.
double bound_of(const Rewriter& g, NodeId id) {
  const Node& node = g[id];
  if (size_of(node.type.dtype) < 4)
    return static_cast<double>(std::max(range_of(node.type.dtype).max, -range_of(node.type.dtype).min));
  if (is_function(node, "centre")) return 255;
  const bool multiplies =
      node.as<op::MatMul>() != nullptr || node.as<op::Conv>() != nullptr || is_function(node, "mul");
  const auto* reduce = node.as<op::Reduce>();
  double bound = 0x1p31 - 1;
  if (multiplies || node.as<op::Pool>() != nullptr ||
      (reduce != nullptr && reduce->reduction == Reduction::sum)) {
    std::vector<TensorType> types;
    double term = 1;
    for (const NodeId input : node.inputs) {
      types.push_back(g[input].type);
      term *= g.function(input, "mul") != nullptr ? bound : bound_of(g, input);
    }
    bound = std::min(
        bound,
        term * static_cast<double>(element_count(define(node.op, types).stages[0].reduce_shape)->range.max));
  }
  return std::max(bound, 1.0);
}

Linear scaled(Linear value, std::string_view function, const Tensor& factor) {
  for (Linear::Term& term : value.terms) term.factor = compute(function, term.factor, factor);
  value.offset = compute(function, value.offset, factor);
  if (value.rounding > 0) value.rounding = largest(compute(function, real_scalar(value.rounding), factor));
  return value;
}

// The node's value, if it is linear in dequantised tensors. A constant has no terms.
std::optional<Linear> linear_at(const Rewriter& g, NodeId id, int depth = 0) {
  const Node& node = g[id];
  if (std::optional<Tensor> constant = reals_of(g, id)) return Linear{{}, std::move(*constant)};
  if (is_function(node, "dequantize")) {
    const std::optional<Tensor> scale = reals_of(g, node.inputs[1]);
    const std::optional<Tensor> zero_point = reals_of(g, node.inputs[2]);
    if (!scale || !zero_point) return {};
    const Linear::Term term{node.inputs[0], bound_of(g, node.inputs[0]), real_scalar(1)};
    return scaled({{term}, compute("sub", real_scalar(0), *zero_point)}, "mul", *scale);
  }
  const auto* function = node.as<op::Elementwise>();
  if (function == nullptr || node.inputs.size() != 2 || depth == kDeepest ||
      node.type.dtype != DType::float32)
    return {};
  const std::string& name = function->name;
  if (name != "add" && name != "sub" && name != "mul" && name != "div") return {};
  std::optional<Linear> a = linear_at(g, node.inputs[0], depth + 1);
  std::optional<Linear> b = a ? linear_at(g, node.inputs[1], depth + 1) : std::nullopt;
  if (!a || !b) return {};
  if (name == "mul" && a->terms.empty()) return scaled(*b, name, a->offset);
  if (name == "mul" || name == "div")
    return b->terms.empty() ? std::optional(scaled(*a, name, b->offset)) : std::nullopt;
  const Linear other = name == "sub" ? scaled(*b, "mul", real_scalar(-1)) : *b;
  a->terms.insert(a->terms.end(), other.terms.begin(), other.terms.end());
  a->offset = compute("add", a->offset, other.offset);
  a->rounding += other.rounding + 0x1p-24 * largest(a->offset);
  return a->terms.size() <= kMostTerms ? a : std::nullopt;
}

// The lower and upper limits, if the node clips its first operand to constants.
std::optional<std::pair<double, double>> limits_of(const Rewriter& g, const Node& node) {
  if (is_function(node, "relu")) return std::pair(0.0, HUGE_VAL);
  const std::optional<double> first = node.inputs.size() > 1 ? g.scalar(node.inputs[1]) : std::nullopt;
  const std::optional<double> last = first ? g.scalar(node.inputs.back()) : std::nullopt;
  if (!first || !last || std::isnan(*first) || std::isnan(*last)) return {};
  if (is_function(node, "max")) return std::pair(*first, HUGE_VAL);
  if (is_function(node, "min")) return std::pair(-HUGE_VAL, *first);
  return is_function(node, "clip") && node.inputs.size() == 3
             ? std::optional(std::pair(std::min(*first, *last), *last))
             : std::nullopt;
}

// Skips the clips above a quantise. Returns the unclipped value, and the range of quantised results that the
// clips allow.
std::pair<NodeId, Range> before_clips(const Rewriter& g, const Node& quantize, const Quantization& to) {
  Range range = range_of(quantize.type.dtype);
  NodeId inner = quantize.inputs[0];
  while (const auto limits = limits_of(g, g[inner])) {
    const auto within = [&](double limit) {
      const double steps = std::rint(static_cast<float>(limit) / static_cast<float>(to.scale)) +
                           static_cast<double>(to.zero_point);
      return static_cast<int64_t>(
          std::clamp(steps, static_cast<double>(range.min), static_cast<double>(range.max)));
    };
    range = {within(limits->first), within(limits->second)};
    inner = g[inner].inputs[0];
  }
  return {inner, range};
}

Replacement fuse(Rewriter& g, const Node& node) {
  const std::optional<Quantization> to = quantizes_to_even(node) ? parameters_of(g, node) : std::nullopt;
  if (!to) return {};
  const auto [inner, range] = before_clips(g, node, *to);
  const std::optional<Linear> value = linear_at(g, inner);
  // Adding a large constant rounds, and a model may do that on purpose.
  if (!value || value->rounding > kMostRounding * to->scale) return {};
  const Replacement result =
      add_rescale(g, scaled(*value, "div", real_scalar(to->scale)), to->zero_point, range, node.type.dtype);
  return !result || g.shape(*result) == node.type.shape ? result
                                                        : g.add(op::Broadcast{node.type.shape}, {*result});
}

}  // namespace

bool fuse_rescales(Graph& graph) { return apply_rule(graph, fuse); }

}  // namespace hone
