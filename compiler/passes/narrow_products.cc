// With zero points p and q, over a reduction of length k,
//   sum (a - p)(b - q) = sum ab - p sum b - q (sum a - p k).
// Where possible q is subtracted from the weights at compile time. Their sums are constant-folded, so the
// correction is usually one added constant.
#include <algorithm>

#include "compiler/graph/functions.h"
#include "compiler/graph/shapes.h"
#include "compiler/passes/integer_passes.h"
#include "compiler/passes/quantized_nodes.h"

namespace hone {
namespace {

struct Factor {
  NodeId integers = 0;
  NodeId zero_point = 0;
};

bool is_zero(const Rewriter& g, NodeId id) {
  const Tensor* value = g.constant(id);
  return value != nullptr &&
         std::ranges::all_of(value->bytes(), [](std::byte byte) { return byte == std::byte{}; });
}

Factor as_type(Rewriter& g, const Node& centre, DType dtype) {
  if (g[centre.inputs[0]].type.dtype == dtype) return {centre.inputs[0], centre.inputs[1]};
  const auto [bytes, zero_point] = flip(g, centre.inputs[0], centre.inputs[1]);
  return {bytes, zero_point};
}

// The centred values, if they are known to fit an int8.
Replacement as_symmetric(Rewriter& g, NodeId centre) {
  const Factor bytes = as_type(g, g[centre], DType::int8);
  if (is_zero(g, bytes.zero_point)) return bytes.integers;
  const std::optional<Tensor> values = value_of(g, centre);
  if (!values || !std::ranges::all_of(values->elements<int32_t>(),
                                      [](int32_t value) { return value >= -128 && value < 128; }))
    return {};
  return g.add(cast_function(DType::int32, DType::int8), {g.add_constant(*values)});
}

NodeId less_product(Rewriter& g, NodeId sum, NodeId zero_point, NodeId other) {
  return g.add_function("add", {sum, g.add_function("mul", {g.add_function("neg", {zero_point}), other})});
}

// Pads the data with its zero point in a separate node, and clears the window's pads. A zero point that is
// computed at run time cannot be the convolution's `padding` attribute.
NodeId pad_with(Rewriter& g, const Factor& data, op::Window& window) {
  Definition definition{{g[data.integers].type, g[data.zero_point].type}};
  Shape shape = g.shape(data.integers);
  for (size_t k = 2; k < shape.size(); ++k)
    shape[k] = shape[k] + window.pads_before[k - 2] + window.pads_after[k - 2];
  definition.add(map_stage(shape, [&](Indices i) {
    Expr inside = boolean(true);
    for (size_t k = 2; k < i.size(); ++k) {
      i[k] = i[k] - window.pads_before[k - 2];
      inside = inside && i[k] >= 0 && i[k] < g.shape(data.integers)[k];
    }
    return select(inside, element_if(inside, 0, DType::uint8, i, 0),
                  cast(DType::uint8, definition.at(1, {})));
  }));
  window.pads_before = window.pads_after = std::vector<int64_t>(shape.size() - 2);
  return g.add(op::Compute{"pad", definition.stages}, {data.integers, data.zero_point});
}

Replacement narrow_conv(Rewriter& g, const Node& node) {
  if (!element_count(g.shape(g[node.inputs[0]].inputs[1])).is(1)) return {};
  Factor data = as_type(g, g[node.inputs[0]], DType::uint8);
  data.zero_point = g.reshape(data.zero_point, {});
  const Replacement symmetric = as_symmetric(g, node.inputs[1]);
  const NodeId weights =
      symmetric ? *symmetric : g.add(cast_function(DType::int32, DType::int16), {node.inputs[1]});

  op::Conv conv = *node.as<op::Conv>();
  conv.arithmetic = op::Arithmetic::widened;
  if (op::is_padded(conv.window)) {
    const std::optional<double> padding = g.scalar(data.zero_point);
    conv.padding = static_cast<int64_t>(padding.value_or(0));
    if (!padding) data.integers = pad_with(g, data, conv.window);
  }
  const NodeId sum = g.add(conv, {data.integers, weights});
  if (is_zero(g, data.zero_point)) return sum;
  op::Reduce over_taps;
  for (int64_t axis = 1; axis < rank_of(node.type); ++axis) over_taps.axes.push_back(axis);
  Shape channels(node.type.shape.size() - 1, 1);
  channels[0] = node.type.shape[1];
  return less_product(g, sum, data.zero_point, g.reshape(g.add(over_taps, {node.inputs[1]}), channels));
}

// A matmul operand's zero point, reshaped for the operand after its transpose flag is applied. Returns
// nothing if it varies along K, which is `k_axis` counted from the end.
Replacement as_seen(Rewriter& g, NodeId zero_point, bool transposed, int64_t k_axis) {
  Shape shape = g.shape(zero_point);
  if (shape.empty()) return zero_point;
  if (shape.size() == 1) shape.insert(shape.begin(), 1);
  if (transposed) std::swap(shape[shape.size() - 2], shape.back());
  return shape.end()[k_axis].is(1) ? Replacement(g.reshape(zero_point, shape)) : Replacement();
}

Replacement narrow_matmul(Rewriter& g, const Node& node) {
  op::MatMul matmul = *node.as<op::MatMul>();
  matmul.arithmetic = op::Arithmetic::widened;
  const Factor a = as_type(g, g[node.inputs[0]], DType::uint8);
  const Replacement symmetric = as_symmetric(g, node.inputs[1]);
  const Factor b = symmetric ? Factor{*symmetric, add_scalar(g, DType::int32, 0)}
                             : as_type(g, g[node.inputs[1]], DType::int8);
  const Replacement p = as_seen(g, a.zero_point, matmul.transpose_a, -1);
  const Replacement q = as_seen(g, b.zero_point, matmul.transpose_b, -2);
  if (!p || !q) return {};

  // A matmul by ones is the fastest way to sum along K.
  const Expr depth = g.shape(a.integers).end()[matmul.transpose_a ? -2 : -1];
  const auto ones = [&](DType dtype, const Shape& shape) {
    return g.add(op::Broadcast{shape}, {add_scalar(g, dtype, 1)});
  };
  const NodeId column_sums = g.add(op::MatMul{false, matmul.transpose_b, matmul.arithmetic},
                                   {ones(DType::uint8, {1, depth}), b.integers});
  const NodeId row_sums = g.add(op::MatMul{matmul.transpose_a, false, matmul.arithmetic},
                                {a.integers, ones(DType::int8, {depth, 1})});
  const Stage count = map_stage({}, [&](const Indices&) { return cast(DType::int32, depth); });

  NodeId sum = g.add(matmul, {a.integers, b.integers});
  if (!is_zero(g, b.zero_point))
    sum = less_product(g, sum, *q, less_product(g, row_sums, *p, g.add(op::Compute{"shape", {count}}, {})));
  return is_zero(g, a.zero_point) ? sum : less_product(g, sum, *p, column_sums);
}

Replacement narrow(Rewriter& g, const Node& node) {
  const bool is_conv = node.as<op::Conv>() != nullptr;
  if (!is_conv && node.as<op::MatMul>() == nullptr) return {};
  for (const NodeId input : node.inputs) {
    if (g.function(input, "centre") == nullptr || g.shape(g[input].inputs[0]) != g.shape(input)) return {};
  }
  return is_conv ? narrow_conv(g, node) : narrow_matmul(g, node);
}

}  // namespace

bool narrow_products(Graph& graph) { return apply_rule(graph, narrow); }

}  // namespace hone
