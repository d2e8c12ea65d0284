// ONNX Runtime's Attention and MultiHeadAttention. Unlike ONNX's own Attention, they mask a key by adding a
// finite number to its score, so a query whose keys are all masked still attends to them.
#include <cmath>

#include "compiler/graph/shapes.h"
#include "compiler/import/onnx/heads.h"
#include "compiler/import/onnx/products.h"
#include "compiler/import/onnx/rows.h"
#include "compiler/import/onnx/safeguards.h"

namespace hone::onnx_import {
namespace {

// Each is [batch, heads, length, size].
struct Heads {
  Value queries;
  Value keys;
  Value values;
  Expr past = 0;  // How many of the keys come before the first query.
};

Value heads_of(const Call& c, const Value& x) {
  check_rank(x, 3, 3);
  const int64_t heads = c.get<int64_t>("num_heads");
  if (heads < 1 || !(x.extent(2) % heads).is(0))
    throw bad_input("cannot split " + to_string(x.type()) + " into " + std::to_string(heads) + " heads");
  return move_axis(reshape(x, {x.extent(0), x.extent(1), heads, x.extent(2) / heads}), 2, 1);
}

// Converts a mask input to bools that broadcast over the scores, true where a query may attend to a key.
// Undefined if the mask hides nothing.
Value visible_keys(const Value& mask, const Value& scores) {
  const Expr batch = scores.extent(0);
  const Expr keys = scores.extent(3);
  if (is_float(mask.dtype())) throw bad_input("its mask must be integers, not " + to_string(mask.type()));
  if (mask.rank() == 1) {
    const bool has_starts = mask.extent(0) == 2 * batch;
    const auto bounds = [&](const Expr& first) {
      return reshape(cast(slice(mask, 0, first, batch), DType::int64), {batch, 1, 1, 1});
    };
    if (!has_starts && mask.extent(0) != batch)
      throw Unsuited(
          "its mask " + to_string(mask.type()) + " needs an end for each sequence, or an end and a start",
          equal(mask.extent(0), batch));
    const Value before_end = call("less", {iota(scores, 3), bounds(0)});
    return has_starts ? call("and", {before_end, call("greater_equal", {iota(scores, 3), bounds(batch)})})
                      : before_end;
  }
  check_rank(mask, 2, 3);
  if (mask.rank() == 2 && mask.extent(1).is(1) && !keys.is(1)) return {};
  const Shape shape = mask.rank() == 2 ? Shape{batch, keys} : Shape{batch, scores.extent(2), keys};
  if (mask.shape() != shape)
    throw Unsuited("its mask must be " + to_string(shape) + ", not " + to_string(mask.shape()),
                   equal_shapes(mask.shape(), shape));
  return unsqueeze(call("greater", {mask, mask.scalar(0)}), mask.rank() == 2 ? Integers{1, 2} : Integers{1});
}

Value attend(const Call& c, const Heads& x, size_t mask, size_t bias) {
  const std::optional<int64_t> size = x.queries.extent(3).as_integer();
  if (!size) throw bad_input("its heads' size cannot be dynamic");
  const double scale = c.real("scale", 0) != 0 ? c.real("scale", 0) : 1 / std::sqrt(*size);
  const Value products = add_node(op::MatMul{false, true}, {x.queries, x.keys});
  Value scores = products * products.scalar(scale);
  if (c.has(bias)) scores = scores + c[bias];
  if (const Value visible = c.has(mask) ? visible_keys(c[mask], scores) : Value(); visible.defined())
    scores = scores +
             call("where", {visible, scores.scalar(0), scores.scalar(c.real("mask_filter_value", -10000))});
  // As in ONNX Runtime, the last query attends to every key, even if there are more keys than past + queries.
  if (c.flag("unidirectional")) {
    const Value last_seen =
        map("last_seen",
            {iota(scores, 2), c.add_extents({x.past}, {}), c.add_extents({scores.extent(2) - 1}, {})},
            [](const std::vector<Expr>& n) { return select(n[0] < n[2], n[0] + n[1], kMaxElements); });
    scores = call("where", {call("less_equal", {iota(scores, 3), last_seen}), scores,
                            scores.scalar(std::numeric_limits<float>::lowest())});
  }
  if (scores.shape() != products.shape())
    throw bad_input("its attention bias does not suit the scores " + to_string(products.type()));
  return join_heads(add_node(op::MatMul{}, {add_node(op::Softmax{3}, {scores}), x.values}));
}

Outputs import_attention(const Call& c) {
  for (const char* flag : {"do_rotary", "past_present_share_buffer"}) {
    if (c.flag(flag)) throw bad_input(std::string(flag) + " is not supported");
  }
  check_rank(c[1], 2, 2);
  const Value all = c.has(2) ? multiply(c[0], c[1]) + c[2] : multiply(c[0], c[1]);
  const Shape widths = c.has("qkv_hidden_sizes") ? shape_of(c.get<Integers>("qkv_hidden_sizes"))
                                                 : Shape(3, all.extent(-1) / 3);
  if (widths.size() != 3 || widths[0] + widths[1] + widths[2] != all.extent(-1))
    throw bad_input("its weights " + to_string(c[1].type()) + " do not split into queries, keys and values");
  Heads x{heads_of(c, slice(all, -1, 0, widths[0])), heads_of(c, slice(all, -1, widths[0], widths[1])),
          heads_of(c, slice(all, -1, widths[0] + widths[1], widths[2]))};
  if (c.has(4)) {
    x.past = c[4].extent(-2);
    x.keys = concat({squeeze(slice(c[4], 0, 0, 1), {0}), x.keys}, 2);
    x.values = concat({squeeze(slice(c[4], 0, 1, 1), {0}), x.values}, 2);
  }
  Outputs outputs(attend(c, x, 3, 5));
  if (c.wants_output(1)) outputs.push_back(stack({x.keys, x.values}, 0));
  return outputs;
}

// Input 0 may be packed QKV, or input 1 packed KV, as [batch, length, heads, 3 or 2, size]. Keys and values
// of rank 4 are already split into heads, and already include their bias.
Outputs import_multi_head_attention(const Call& stored) {
  std::vector<Value> inputs(stored.input_count());
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (stored.has(k)) inputs[k] = is_float(stored[k].dtype()) ? widened(stored[k]) : stored[k];
  }
  const Call c = stored.with(inputs, stored.opset());
  if (c.has(8) || c.has(9))
    throw bad_input("a cache that is shared between past and present is not supported");
  const auto part_of = [&](size_t input, int64_t part) {
    const Value one = slice(c[input], 3, part, 1);
    return reshape(one, {one.extent(0), one.extent(1), one.extent(2) * one.extent(4)});
  };
  const std::vector<Value> given = c[0].rank() == 5 ? std::vector{part_of(0, 0), part_of(0, 1), part_of(0, 2)}
                                   : c[1].rank() == 5 ? std::vector{c[0], part_of(1, 0), part_of(1, 1)}
                                                      : std::vector{c[0], c[1], c[2]};
  const auto prepared = [&](int64_t k) {
    const Value& x = given[k];
    if (k > 0 && x.rank() == 4) return x;
    return heads_of(c, c.has(3) ? x + slice(c[3], 0, given[0].extent(-1) * k, x.extent(-1)) : x);
  };
  Heads x{prepared(0), prepared(1), prepared(2)};
  if (c.has(6)) x.past = c[6].extent(-2);
  // The KV caches stay in the model's type, and are not widened to float32.
  const auto with_past = [&](const Value& fresh, size_t past) {
    const Value own = cast(fresh, stored[0].dtype());
    return stored.has(past) ? concat({stored[past], own}, 2) : own;
  };
  const Value keys = with_past(x.keys, 6);
  const Value values = with_past(x.values, 7);
  if (c.has(6)) x.keys = widened(keys);
  if (c.has(7)) x.values = widened(values);
  return {cast(attend(c, x, 4, 5), stored[0].dtype()), keys, values};
}

}  // namespace

OperatorTable fused_attention_operators() {
  return {{"com.microsoft.Attention", in_float32(import_attention)},
          {"com.microsoft.MultiHeadAttention", import_multi_head_attention}};
}

}  // namespace hone::onnx_import
