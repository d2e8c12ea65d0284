// GroupNorm and InstanceNorm are imported as a LayerNorm over rows of NCHW data. Convolutions write NHWC, so
// that would need a copy before and after. Instead, for x [N, C, H, W] in G groups:
//
//   mean[N, C]  = the mean of x over each channel's group
//   scale[N, C] = 1 / sqrt(that mean of (x - mean)^2, plus epsilon)
//   y = (x - mean) * scale
//
// Both means are vectorised along the channels, and y fuses with the affine step and the activation after it.
// As in LayerNorm, the variance is computed from centred values, so a large mean causes no cancellation.
#include <algorithm>

#include "compiler/expr/rewrite.h"
#include "compiler/graph/definitions.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

// Whether the value is a convolution's result, or has the layout of one.
bool lies_channels_last(const Rewriter& g, NodeId id) {
  while (g[id].as<op::Conv>() == nullptr && g[id].as<op::Pool>() == nullptr) {
    const Node& node = g[id];
    const auto source = std::ranges::find_if(node.inputs, [&](NodeId input) {
      return g.constant(input) == nullptr && g.shape(input).size() == node.type.shape.size() &&
             (node.as<op::Elementwise>() == nullptr || g.shape(input) == node.type.shape);
    });
    const Kind kind = kind_of(node.op);
    const bool keeps_layout = kind == Kind::elementwise || kind == Kind::concat || kind == Kind::pad ||
                              kind == Kind::slice || kind == Kind::compute;
    if (!keeps_layout || source == node.inputs.end()) return false;
    id = *source;
  }
  return true;
}

// Adds a node of shape [N, C] that holds finish(mean of `term` over each channel's group). `term` is given
// indices into input 0. Each image row is summed separately first, so that threads can divide the rows.
NodeId add_group_mean(Rewriter& g, const std::vector<NodeId>& inputs, const Expr& groups,
                      const std::function<Expr(const Definition&, const Indices&)>& term,
                      const std::function<Expr(const Expr&)>& finish) {
  Definition d;
  for (const NodeId input : inputs) d.inputs.push_back(g[input].type);
  const Shape& shape = d.inputs[0].shape;
  const Expr& batch = shape[0];
  const Expr& channels = shape[1];
  const Expr members = channels / groups;
  const Shape lines(shape.begin() + 2, shape.end() - 1);
  const auto channels_last = [](const Expr& image, Indices line, const Expr& channel) {
    line.insert(line.begin(), image);
    line.push_back(channel);
    return line;
  };
  const auto add_sum = [&](const Shape& result, const Shape& over, const auto& body) {
    return d.add(reduce_stage(result, Reduction::sum, over, body));
  };

  const int64_t by_line =
      add_sum(channels_last(batch, lines, channels), {shape.back()}, [&](Indices i, const Indices& r) {
        i.insert(i.begin() + 1, Expr(i.back()));
        i.back() = r[0];
        return term(d, i);
      });
  const int64_t by_channel =
      lines.empty() ? by_line : add_sum({batch, channels}, lines, [&](const Indices& i, const Indices& r) {
        return d.at(by_line, channels_last(i[0], r, i[1]));
      });
  const int64_t by_group = members.is(1)
                               ? by_channel
                               : add_sum({batch, groups}, {members}, [&](const Indices& i, const Indices& r) {
                                   return d.at(by_channel, {i[0], i[1] * members + r[0]});
                                 });
  const Expr count = members * element_count(lines) * shape.back();
  d.add(map_stage({batch, channels}, [&](const Indices& i) {
    return finish(op::divide_by_count(d.at(by_group, {i[0], i[1] / members}), count));
  }));
  return g.add(op::Compute{"group_mean", d.stages}, inputs);
}

Replacement split(Rewriter& g, const Node& node) {
  const auto* norm = node.as<op::LayerNorm>();
  if (norm == nullptr || node.type.dtype != DType::float32 || element_count(node.type.shape).is(0)) return {};
  const Node& source = g[node.inputs[0]];
  const NodeId x = source.as<op::Reshape>() != nullptr ? source.inputs[0] : node.inputs[0];
  const Shape shape = g.shape(x);
  if (shape.size() < 3 || shape[1].as_integer() < 2 || !lies_channels_last(g, x)) return {};
  const Expr rows = element_count({node.type.shape.begin(), node.type.shape.begin() + norm->axis});
  const Expr groups = divide_exactly(rows, shape[0]).value_or(0);
  if (groups.as_integer() < 1 || !(shape[1] % groups).is(0)) return {};

  const NodeId mean = add_group_mean(
      g, {x}, groups, [](const Definition& d, const Indices& i) { return d.at(0, i); }, std::identity());
  const NodeId scale = add_group_mean(
      g, {x, mean}, groups,
      [](const Definition& d, const Indices& i) {
        const Expr centred = d.at(0, i) - d.at(1, {i[0], i[1]});
        return centred * centred;
      },
      [&](const Expr& variance) { return real(1) / apply(Op::sqrt, {variance + real(norm->epsilon)}); });
  Shape per_channel = shape;
  std::fill(per_channel.begin() + 2, per_channel.end(), 1);
  const NodeId centred = g.add_function("sub", {x, g.reshape(mean, per_channel)});
  return g.reshape(g.add_function("mul", {centred, g.reshape(scale, per_channel)}), node.type.shape);
}

}  // namespace

bool split_group_norms(Graph& graph) { return apply_rule(graph, split); }

}  // namespace hone
