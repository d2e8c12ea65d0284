// Computes quantize(softmax(dequantize(x))) in integers, with scale s for x and t for the result:
//
//   power  = table[max(x) - x], where table[d] is exp(-s d) in fixed point
//   factor = (2^40 / t) / sum(power), with one division for each row
//   result = round(power * factor / 2^40) + zero point
#include <bit>
#include <cmath>

#include "compiler/passes/integer_passes.h"
#include "compiler/passes/quantized_nodes.h"

namespace hone {
namespace {

constexpr int kFractionBits = 40;
// Longer rows are summed in int64, because powers small enough for an int32 sum would be too imprecise.
constexpr int64_t kLongestShortRow = 2048;

Replacement convert(Rewriter& g, const Node& node) {
  if (!is_function(node, "quantize") || !is_8_bit(node.type.dtype)) return {};
  const auto* softmax = g[node.inputs[0]].as<op::Softmax>();
  const Node* source = softmax != nullptr ? dequantized_bytes(g, g[node.inputs[0]].inputs[0]) : nullptr;
  if (source == nullptr || g[source->inputs[0]].type.dtype != DType::uint8) return {};
  const std::optional<Quantization> from = parameters_of(g, *source);
  const std::optional<Quantization> to = parameters_of(g, node);
  if (!from || !to || to->scale < 0x1p-9) return {};

  const int64_t length = node.type.shape[softmax->axis]->range.max;
  const DType dtype = length <= kLongestShortRow ? DType::int32 : DType::int64;
  const int bits =
      dtype == DType::int32 ? 30 - static_cast<int>(std::bit_width(static_cast<uint64_t>(length))) : 28;
  std::vector<int64_t> entries(256);
  for (size_t below = 0; below < entries.size(); ++below)
    entries[below] = std::llround(std::ldexp(std::exp(-from->scale * static_cast<double>(below)), bits));

  const NodeId bytes = source->inputs[0];
  const NodeId peak = g.add(op::Reduce{Reduction::max, {softmax->axis}}, {bytes});
  const NodeId powers =
      g.add(table_function(DType::uint8, dtype, entries), {g.add_function("sub", {peak, bytes})});
  const Expr whole = std::llround(std::ldexp(1 / to->scale, kFractionBits));
  const NodeId factor =
      g.add(op::Elementwise{"share", apply(Op::div, {whole, cast(DType::int64, argument(0, dtype))})},
            {g.add(op::Reduce{Reduction::sum, {softmax->axis}}, {powers})});
  const Expr product = cast(DType::int64, argument(0, dtype)) * argument(1, DType::int64);
  const Expr steps = apply(Op::shift_right, {product + (int64_t{1} << (kFractionBits - 1)), kFractionBits});
  return g.add(op::Elementwise{kRescale, saturate(cast(DType::int32, steps) + to->zero_point,
                                                  range_of(node.type.dtype), node.type.dtype)},
               {powers, factor});
}

}  // namespace

bool make_softmax_integer(Graph& graph) { return apply_rule(graph, convert); }

}  // namespace hone
