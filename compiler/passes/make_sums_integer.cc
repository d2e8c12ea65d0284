#include <algorithm>

#include "compiler/graph/functions.h"
#include "compiler/passes/integer_passes.h"
#include "compiler/passes/quantized_nodes.h"

namespace hone {
namespace {

// A sum of this many bytes cannot overflow an int32.
constexpr int64_t kMostTerms = 1 << 22;

NodeId centre(Rewriter& g, const Node& dequantize) {
  return g.add(centre_function(g[dequantize.inputs[0]].type.dtype),
               {dequantize.inputs[0], dequantize.inputs[2]});
}

NodeId dequantize(Rewriter& g, NodeId sum, NodeId scale, std::optional<NodeId> zero_point = {}) {
  return g.add(dequantize_function(DType::int32),
               {sum, scale, zero_point ? *zero_point : add_scalar(g, DType::int32, 0)});
}

// Whether a dequantise's scale and zero point vary only along `axis`, which is negative and counts from the
// end. With an axis of 0 they must not vary at all.
bool varies_only_along(const Rewriter& g, const Node& node, int64_t axis) {
  return std::ranges::all_of(std::span(node.inputs).subspan(1), [&](NodeId input) {
    const Shape& shape = g.shape(input);
    const int64_t place = std::ssize(shape) + axis;
    return element_count(shape) == (axis < 0 && place >= 0 ? shape[place] : 1);
  });
}

// Reshapes a per-axis scale to broadcast along `axis`, which is negative and counts from the end.
NodeId along(Rewriter& g, NodeId scale, int64_t axis) {
  Shape shape(-axis, 1);
  shape[0] = element_count(g.shape(scale));
  return g.reshape(scale, shape[0].is(1) ? Shape() : shape);
}

// The largest distance between a dequantise's bytes and their zero point.
double reach_of(const Rewriter& g, const Node& dequantize) {
  const Range bytes = range_of(g[dequantize.inputs[0]].type.dtype);
  const std::optional<Tensor> zero_points = value_of(g, dequantize.inputs[2]);
  int64_t reach = zero_points ? 0 : bytes.max - bytes.min;
  for (int64_t i = 0; zero_points && i < zero_points->size(); ++i)
    reach = std::max({reach, bytes.max - zero_points->integer_at(i), zero_points->integer_at(i) - bytes.min});
  return static_cast<double>(reach);
}

// Whether the int32 accumulator cannot overflow. The model's float sum does not wrap around, so this must
// not.
bool fits_int32(const Rewriter& g, const Node& product, const Node& left, const Node& right) {
  const Expr terms = element_count(define(product.op, {left.type, right.type}).stages[0].reduce_shape);
  return static_cast<double>(terms->range.max) * reach_of(g, left) * reach_of(g, right) <= INT32_MAX;
}

Replacement convert_product(Rewriter& g, const Node& node) {
  const Node* left = dequantized_bytes(g, node.inputs[0]);
  const Node* right = dequantized_bytes(g, node.inputs[1]);
  if (left == nullptr || right == nullptr || !fits_int32(g, node, *left, *right)) return {};
  std::vector<NodeId> scales{left->inputs[1], right->inputs[1]};
  Operator product = node.op;
  if (const auto* flags = node.as<op::MatMul>()) {
    if (!varies_only_along(g, *left, flags->transpose_a ? -1 : -2) ||
        !varies_only_along(g, *right, flags->transpose_b ? -2 : -1))
      return {};
    scales = {along(g, scales[0], -2), along(g, scales[1], -1)};
  } else if (node.as<op::Conv>() != nullptr) {
    const int64_t rank = std::ssize(node.type.shape);
    if (!varies_only_along(g, *left, 0) || !varies_only_along(g, *right, -rank)) return {};
    scales = {along(g, scales[0], -1), along(g, scales[1], 1 - rank)};
  } else {
    // Multiplying by a constant only changes the scale, which fuse_rescales handles.
    if (g.constant(left->inputs[0]) != nullptr || g.constant(right->inputs[0]) != nullptr) return {};
    product = function_named("mul", DType::int32);
  }
  const NodeId sum = g.add(product, {centre(g, *left), centre(g, *right)});
  return dequantize(g, sum, g.add_function("mul", scales));
}

// An average pool becomes an integer sum pool. Pooling a plane of ones gives each window's divisor, and the
// number of its elements that are not padding.
Replacement convert_average(Rewriter& g, const Node& node, const Node& source) {
  op::Pool sum = *node.as<op::Pool>();
  sum.kind = op::PoolKind::sum;
  Shape plane = source.type.shape;
  plane[0] = plane[1] = 1;
  if (!static_extents(plane) || element_count(shape_of(sum.kernel))->integer > kMostTerms) return {};
  const auto ones = [&](DType dtype) { return g.add(op::Broadcast{plane}, {add_scalar(g, dtype, 1)}); };
  const NodeId inside = g.add(sum, {ones(DType::uint8)});
  // A window may hold only padding.
  const NodeId divisor = g.add_function("max", {inside, add_scalar(g, DType::int32, 1)});
  const NodeId share = g.add_function("div", {g.add(node.op, {ones(DType::float32)}),
                                              g.add(cast_function(DType::int32, DType::float32), {divisor})});
  return dequantize(g, g.add(sum, {source.inputs[0]}), g.add_function("mul", {share, source.inputs[1]}),
                    g.add_function("mul", {inside, source.inputs[2]}));
}

Replacement convert_reduction(Rewriter& g, const Node& node, const Node& source) {
  const op::Reduce& reduce = *node.as<op::Reduce>();
  Expr terms = 1;
  for (const int64_t axis : reduce.axes) terms = terms * source.type.shape[axis];
  if (!terms.as_integer() || terms->integer > kMostTerms || terms->integer == 0) return {};
  const NodeId count = add_scalar(g, DType::float32, reduce.mean ? static_cast<double>(terms->integer) : 1);
  return dequantize(g, g.add(op::Reduce{Reduction::sum, reduce.axes}, {centre(g, source)}),
                    g.add_function("div", {source.inputs[1], count}));
}

Replacement convert(Rewriter& g, const Node& node) {
  if (node.as<op::MatMul>() != nullptr || node.as<op::Conv>() != nullptr || is_function(node, "mul"))
    return convert_product(g, node);
  const Node* source = node.inputs.size() == 1 ? dequantized_bytes(g, node.inputs[0]) : nullptr;
  if (source == nullptr || !parameters_of(g, *source)) return {};
  if (const auto* pool = node.as<op::Pool>(); pool != nullptr && pool->kind == op::PoolKind::average)
    return convert_average(g, node, *source);
  const auto* reduce = node.as<op::Reduce>();
  return reduce != nullptr && reduce->reduction == Reduction::sum ? convert_reduction(g, node, *source)
                                                                  : Replacement();
}

}  // namespace

bool make_sums_integer(Graph& graph) { return apply_rule(graph, convert); }

}  // namespace hone
