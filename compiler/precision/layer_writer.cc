// A trial fills float operands with made-up values between -1 and 1. For those to give a useful range of
// uint8 codes, quantisation works in units of 128 steps (kSteps), and only the last multiply-add, which
// rounds, scales up to the code.
#include "compiler/precision/layer_writer.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "compiler/graph/shapes.h"
#include "compiler/precision/grouped_weights.h"

namespace hone {
namespace {

constexpr double kSteps = 128;

Expr number(int64_t position) { return argument(position, DType::float32); }

// data * factor + offset, from operands 0, 1 and 2. Each channel has its own factor and offset.
Expr smoothed() { return fma(number(0), number(1), number(2)); }

double centre_of(const Encoding& encoding, size_t channel) {
  return encoding.is_centred ? encoding.means[channel] : 0;
}

// Reshapes a vector so that it broadcasts along `axis` of a tensor of this rank.
Tensor along(const Tensor& values, int64_t axis, int64_t rank) {
  std::vector<int64_t> shape(rank - axis, 1);
  shape[0] = values.size();
  return values.reshaped(shape);
}

// Whether the node is computed from integers and finite constants, by at most `steps` levels of functions
// that are defined for every number.
bool is_never_nan(const Graph& graph, NodeId id, int steps = 6) {
  static const std::set<std::string> kTotal{kScaleSums,   "decode", "add",  "clip",    "gelu",
                                            "hard_swish", "mul",    "relu", "sigmoid", "silu"};
  const Node& node = graph[id];
  if (!is_float(node.type.dtype)) return true;
  if (const auto* constant = node.as<op::Constant>())
    return std::ranges::all_of(constant->value.elements<float>(), [](float it) { return std::isfinite(it); });
  const auto* function = node.as<op::Elementwise>();
  return steps > 0 && function != nullptr && kTotal.contains(function->name) &&
         std::ranges::all_of(node.inputs,
                             [&](NodeId input) { return is_never_nan(graph, input, steps - 1); });
}

op::Arithmetic arithmetic_for(Scheme scheme) {
  switch (scheme) {
    case Scheme::fp32: return op::Arithmetic::plain;
    case Scheme::fp16_weights: return op::Arithmetic::float16_weights;
    case Scheme::bf16: return op::Arithmetic::bfloat16;
    case Scheme::fp16: return op::Arithmetic::float16;
    case Scheme::int8_blocks: return op::Arithmetic::byte_blocks;
    default: return op::Arithmetic::widened;
  }
}

}  // namespace

NodeId LayerWriter::scalar(double value) {
  Tensor tensor(DType::float32, {});
  tensor.set_real(0, value);
  return graph_.add_constant(tensor);
}

NodeId LayerWriter::for_channels(const Layer& layer, const std::function<double(size_t)>& value) {
  const TensorType& data = source_[layer.data].type;
  Tensor values(DType::float32, {data.shape[layer.channel_axis]->integer});
  for (int64_t channel = 0; channel < values.size(); ++channel) values.set_real(channel, value(channel));
  return graph_.add_constant(along(values, layer.channel_axis, rank_of(data)));
}

const LayerWriter::Encoded& LayerWriter::encode(const Layer& layer, const LayerPrecision& precision,
                                                NodeId data) {
  const auto [known, is_new] = encoded_.try_emplace({&layer, precision.scheme});
  if (!is_new) return known->second;
  if (precision.scheme != Scheme::int8) return known->second = encode_rows(layer, precision, data);
  const Encoding& encoding = precision.encoding;
  const NodeId factors = for_channels(layer, [&](size_t k) { return encoding.factors[k] / kSteps; });
  const NodeId offsets = for_channels(layer, [&](size_t k) {
    return (static_cast<double>(encoding.zero_point) - centre_of(encoding, k) * encoding.factors[k]) / kSteps;
  });
  const Expr value = is_never_nan(graph_, data) ? smoothed() : require_number(smoothed());
  const Expr code = to_code(min(max(value, 0), real(UINT8_MAX / kSteps)), kSteps, DType::uint8);
  return known->second = {graph_.add(op::Elementwise{"encode", code}, {data, factors, offsets}, layer.name)};
}

// Dynamic quantisation: each row gets its scale at run time. A NaN or an infinity propagates to its row's
// peak, and so to the row's results.
LayerWriter::Encoded LayerWriter::encode_rows(const Layer& layer, const LayerPrecision& precision,
                                              NodeId data) {
  const Encoding& encoding = precision.encoding;
  const auto add = [&](Operator op, std::vector<NodeId> inputs) {
    return graph_.add(std::move(op), std::move(inputs), layer.name);
  };
  std::vector<NodeId> operands{
      data, for_channels(layer, [&](size_t k) { return encoding.factors[k]; }),
      for_channels(layer, [&](size_t k) { return -centre_of(encoding, k) * encoding.factors[k]; })};
  const auto with = [&](const std::vector<NodeId>& more) {
    std::vector<NodeId> all = operands;
    all.insert(all.end(), more.begin(), more.end());
    return all;
  };
  const bool in_blocks = precision.scheme == Scheme::int8_blocks;
  const Shape shape = graph_[data].type.shape;
  for (NodeId& operand : std::span(operands).first(in_blocks ? operands.size() : 0)) {
    Shape cut = graph_[operand].type.shape;
    cut.emplace_back(block_length_for(shape.back()->integer));
    cut.end()[-2] = shape.back() / cut.back();
    operand = add(op::Reshape{cut}, {operand});
  }
  const std::vector<int64_t> axis{layer.channel_axis + (in_blocks ? 1 : 0)};

  if (precision.scheme == Scheme::int16) {
    const NodeId squares = add(op::Reduce{.axes = axis, .term = smoothed() * smoothed()}, operands);
    const NodeId lengths =
        add(op::Elementwise{"length", max(apply(Op::sqrt, {number(0)}), real(kLeastPeak))}, {squares});
    const Expr code = to_code(smoothed() * (1 / number(3)), kLengthOfRows, DType::int16);
    return {add(op::Elementwise{"encode", code}, with({lengths})), lengths};
  }
  // The row's peak maps to code 255. Negative values are weighted by above / below when the peak is found, so
  // that they fit in the codes below the zero point.
  const auto below = static_cast<double>(encoding.zero_point);
  const double above = UINT8_MAX - below;
  const NodeId largest = add(
      op::Reduce{.reduction = Reduction::max, .axes = axis, .term = max(smoothed(), smoothed() * number(3))},
      with({scalar(-above / below)}));
  const NodeId peaks = add(op::Elementwise{"peak", max(number(0), real(kLeastPeak))}, {largest});
  const Expr code = to_code(fma(smoothed(), number(4) / number(3), number(5)), kSteps, DType::uint8);
  const NodeId codes =
      add(op::Elementwise{"encode", code}, with({peaks, scalar(above / kSteps), scalar(below / kSteps)}));
  if (!in_blocks) return {codes, peaks};
  Shape blocks = graph_[peaks].type.shape;
  blocks.pop_back();
  return {add(op::Reshape{shape}, {codes}), add(op::Reshape{blocks}, {peaks})};
}

NodeId LayerWriter::add_decoded(const Layer& layer, const LayerPrecision& precision, NodeId data) {
  const Encoding& encoding = precision.encoding;
  const NodeId codes = encode(layer, precision, data).codes;
  const NodeId steps = for_channels(layer, [&](size_t k) { return 1 / encoding.factors[k]; });
  const NodeId offsets = for_channels(layer, [&](size_t k) {
    return centre_of(encoding, k) - static_cast<double>(encoding.zero_point) / encoding.factors[k];
  });
  return graph_.add(
      op::Elementwise{"decode", fma(cast(DType::float32, argument(0, DType::uint8)), number(1), number(2))},
      {codes, steps, offsets}, layer.name);
}

NodeId LayerWriter::add_in_groups(Scheme scheme, NodeId product, const Node& node) {
  const op::BlockMatMul op = block_matmul_for(scheme);
  const auto [known, is_new] = rounded_.try_emplace({product, scheme});
  if (is_new) known->second = round_in_blocks({source_, product}, op);
  return graph_.add(
      op,
      {node.inputs[0], graph_.add_constant(known->second.codes), graph_.add_constant(known->second.scales)},
      node.name);
}

NodeId LayerWriter::add_product(const Layer& layer, const LayerPrecision& precision, NodeId product,
                                Node node) {
  const Scheme scheme = precision.scheme;
  if (auto* stored = std::get_if<op::BlockMatMul>(&node.op)) {
    stored->rounds_data = scheme != Scheme::fp32;
    return graph_.add(node.op, node.inputs, node.name);
  }
  if (is_in_groups(scheme)) return add_in_groups(scheme, product, node);
  auto* conv = std::get_if<op::Conv>(&node.op);
  (conv != nullptr ? conv->arithmetic : std::get<op::MatMul>(node.op).arithmetic) = arithmetic_for(scheme);
  if (!is_integer(scheme)) return graph_.add(node.op, node.inputs, node.name);

  const auto [known, is_new] = rounded_.try_emplace({product, scheme});
  if (is_new) known->second = round_weights({source_, product}, precision);
  const IntegerWeights& weights = known->second;
  const Encoded data = encode(layer, precision, node.inputs[0]);
  Tensor codes = weights.codes;
  if (conv != nullptr) {
    codes = codes.reshaped(graph_[node.inputs[1]].as<op::Constant>()->value.shape());
    conv->padding = op::is_padded(conv->window) ? precision.encoding.zero_point : 0;
  } else {
    std::get<op::MatMul>(node.op).transpose_b = true;
  }
  const auto for_columns = [&](const Tensor& values) {
    return graph_.add_constant(along(values, layer.channel_axis, rank_of(node.type)));
  };
  const auto scale = [&](const Expr& formula, std::vector<NodeId> inputs) {
    inputs.push_back(for_columns(weights.biases));
    return graph_.add(op::Elementwise{kScaleSums, formula}, std::move(inputs), node.name);
  };

  std::vector<NodeId> factors{data.codes, graph_.add_constant(codes)};
  if (scheme == Scheme::int8_blocks)
    factors.insert(factors.end(),
                   {data.peaks, graph_.add_constant(weights.scales), graph_.add_constant(weights.starts)});
  const NodeId sums = graph_.add(node.op, factors, node.name);
  if (scheme == Scheme::int8_blocks) return scale(number(0) + number(1), {sums});
  const Expr sum = argument(0, DType::int32);
  const NodeId scales = for_columns(weights.scales);
  if (scheme == Scheme::int8)
    return scale(fma(cast(DType::float32, sum), number(1), number(2)), {sums, scales});
  if (scheme == Scheme::int16)
    return scale(fma(cast(DType::float32, sum), number(1) * number(2), number(3)),
                 {sums, scales, data.peaks});
  return scale(fma(cast(DType::float32, sum + argument(3, DType::int32)), number(1) * number(2), number(4)),
               {sums, scales, data.peaks, for_columns(weights.starts)});
}

}  // namespace hone
