// Streaming operators: they process a sequence in chunks, with a state that the caller carries between runs.
#include <algorithm>
#include <cmath>

#include "compiler/import/control_flow.h"
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/safeguards.h"

namespace hone::onnx_import {
namespace {

// The past state in the optional `input`, or zeros if it is omitted.
Value state_of(const Call& c, size_t input, const Shape& shape) {
  if (!c.has(input)) return add_node(op::Broadcast{shape}, {c[0].scalar(0)});
  if (c[input].shape() != shape)
    throw bad_input("its past state must be " + to_string(shape) + ", not " + to_string(c[input].shape()));
  return c[input];
}

Outputs import_causal_conv(const Call& c) {
  check_rank(c[0], 3, 3);
  check_rank(c[1], 3, 3);
  const int64_t dilation = c.integer("dilation", 1);
  const Expr history = (c[1].extent(2) - 1) * dilation;
  const Value all = concat({state_of(c, 3, {c[0].extent(0), c[0].extent(1), history}), c[0]}, 2);
  const Value state = slice(all, 2, c[0].extent(2), history);
  if (c[0].extent(2).is(0)) return {c[0], state};
  Value sum =
      add_node(op::Conv{{{1}, {dilation}, {0}, {0}}, c[0].extent(1).as_integer().value_or(0)}, {all, c[1]});
  if (c.has(2)) sum = sum + per_channel(c[2], 3);
  return {c.choice("activation", {"none", "silu", "swish"}) == "none" ? sum : call("silu", {sum}), state};
}

// From [batch, steps, heads * width] to [batch, steps, wanted, 1, width], repeating each head wanted / heads
// times in a row.
Value split_heads(const Value& packed, int64_t heads, int64_t wanted) {
  check_rank(packed, 3, 3);
  const Expr width = packed.extent(2) / heads;
  const Value split =
      reshape(cast(packed, DType::float32), {packed.extent(0), packed.extent(1), heads, 1, width});
  const Value repeated =
      add_node(op::Broadcast{{packed.extent(0), packed.extent(1), heads, wanted / heads, width}}, {split});
  return reshape(repeated, {packed.extent(0), packed.extent(1), wanted, 1, width});
}

Outputs import_linear_attention(const Call& c) {
  const int64_t query_heads = c.get<int64_t>("q_num_heads");
  const int64_t key_heads = c.get<int64_t>("kv_num_heads");
  const int64_t heads = c.integer("v_num_heads", 0) == 0 ? key_heads : c.get<int64_t>("v_num_heads");
  if (std::min({query_heads, key_heads, heads}) < 1 || query_heads % key_heads != 0 ||
      heads % key_heads != 0 || (heads != key_heads && query_heads != key_heads)) {
    throw bad_input("its numbers of heads do not suit each other");
  }
  const int64_t output_heads = std::max(query_heads, heads);
  const Value queries = split_heads(c[0], query_heads, output_heads);
  const Value keys = split_heads(c[1], key_heads, heads);
  const Value values = split_heads(c[2], heads, heads);
  const Expr batch = c[0].extent(0);
  const Expr key_width = keys.extent(-1);
  const Expr steps = c[0].extent(1);
  const std::string rule = c.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  if (c.real("scale", 0) == 0 && !key_width.as_integer())
    throw bad_input("its heads' size cannot be dynamic");
  const double scale = c.real("scale", 0) != 0 ? c.real("scale", 0) : 1 / std::sqrt(key_width->range.max);

  const Value past = state_of(c, 3, {batch, heads, key_width, values.extent(-1)});
  const bool is_gated = rule.starts_with("gated");
  const bool is_delta = rule.ends_with("delta");
  LoopHead head{steps, {cast(past, DType::float32)}, {keys, values}};
  if (is_gated) head.scanned.push_back(call("exp", {move_axis(split_heads(c[4], heads, heads), -1, -2)}));
  if (is_delta) head.scanned.push_back(unsqueeze(cast(c[5], DType::float32), {3, 4}));
  for (Value& all : head.scanned) {
    all = move_axis(all, 1, 0);
    if (all.extent(0) != steps) throw Unsuited("its inputs differ in length", equal(all.extent(0), steps));
  }
  const Values states = scan(c.writer(), head, [&](const Expr&, const Values& before, const Values& now) {
    const Value kept = is_gated ? before[0] * now[2] : before[0];
    const Value update = is_delta ? now.back() * (now[1] - add_node(op::MatMul{}, {now[0], kept})) : now[1];
    const Value next = kept + move_axis(now[0], -1, -2) * update;
    return Iteration{{next}, {next}};
  });
  const Value& state = states[0];
  const Value history = move_axis(states[1], 0, 1);
  const Value read = add_node(
      op::MatMul{}, {reshape(queries, {batch, steps, heads, output_heads / heads, key_width}), history});
  const Value output = reshape(read * read.scalar(scale), {batch, steps, output_heads * values.extent(-1)});
  return {cast(output, c[0].dtype()), cast(state, past.dtype()), cast(history, past.dtype())};
}

}  // namespace

OperatorTable stream_operators() {
  return {{"CausalConvWithState", in_float32(import_causal_conv)},
          {"LinearAttention", import_linear_attention}};
}

}  // namespace hone::onnx_import
