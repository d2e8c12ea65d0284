// Attention and rotary embeddings.
#include <cmath>

#include "compiler/expr/rewrite.h"
#include "compiler/import/onnx/heads.h"
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/rows.h"
#include "compiler/import/onnx/safeguards.h"

namespace hone::onnx_import {
namespace {

// Attention's optional inputs, after the queries, keys and values.
constexpr size_t kMask = 3;
constexpr size_t kPastKeys = 4;
constexpr size_t kPastValues = 5;
constexpr size_t kKeyLengths = 6;

constexpr int64_t kDouble = 11;  // ONNX's number for float64.

Value heads_first(const Call& c, size_t input, const char* count) {
  check_rank(c[input], 3, 4);
  return c[input].rank() == 4 ? c[input] : move_axis(split_heads(c[input], c.get<int64_t>(count)), 2, 1);
}

// Matmul for grouped-query attention: each head of `right` is shared by consecutive heads of `left`.
Value multiply_heads(const Value& left, const Value& right, bool transposed) {
  if (left.extent(1) == right.extent(1)) return add_node(op::MatMul{false, transposed}, {left, right});
  const Expr group = left.extent(1) / right.extent(1);
  const Value grouped =
      reshape(left, {left.extent(0), right.extent(1), group, left.extent(2), left.extent(3)});
  const Value product = add_node(op::MatMul{false, transposed}, {grouped, unsqueeze(right, {2})});
  return reshape(product, {left.extent(0), left.extent(1), left.extent(2), product.extent(4)});
}

// The additive mask for the scores, from the mask input, key lengths, causality and window. Undefined if none
// applies.
Value score_bias(const Call& c, const Value& scores) {
  const Value never = scores.scalar(-HUGE_VAL);
  Value bias;
  const auto allow = [&](const Value& allowed) {
    bias = call("where", {allowed, bias.defined() ? bias : scores.scalar(0), never});
  };
  const Value key = iota(scores, 3);
  if (c.has(kMask)) {
    Shape whole = c[kMask].shape();
    const Expr given = c[kMask].extent(-1);
    whole.back() = given.is(1) && c.opset() < 24 ? given : scores.extent(3);
    const Value mask = extend(c[kMask], whole);
    if (mask.dtype() == DType::boolean) {
      allow(mask);
    } else {
      bias = cast(mask, scores.dtype());
      if (whole.back() != given) allow(call("less", {key, c.add_extents({given}, {})}));
    }
  }
  const Value lengths =
      c.has(kKeyLengths)
          ? reshape(checked_up_to(c, c[kKeyLengths], scores.extent(3), Requirement::length_in_range),
                    {scores.extent(0), 1, 1, 1})
          : Value();
  if (lengths.defined()) allow(call("less", {key, lengths}));
  const Value earlier = lengths.defined()
                            ? lengths - c.add_extents({scores.extent(2)}, {})
                            : c.add_extents({c.has(kPastKeys) ? c[kPastKeys].extent(2) : 0}, {});
  const Value ahead = key - (iota(scores, 2) + earlier);
  const int64_t left = c.integer("left_window_size", -1);
  const int64_t right = c.flag("is_causal") ? 0 : c.integer("right_window_size", -1);
  if (left >= 0) allow(call("greater_equal", {ahead, c.add_extents({-left}, {})}));
  if (right >= 0) allow(call("less_equal", {ahead, c.add_extents({right}, {})}));
  return bias;
}

Outputs import_attention(const Call& c) {
  check_float(c[0]);
  const Value queries = heads_first(c, 0, "q_num_heads");
  const auto with_past = [&](size_t input, size_t past) {
    const Value now = heads_first(c, input, "kv_num_heads");
    return c.has(past) ? concat({c[past], now}, 2) : now;
  };
  const Value keys = with_past(1, kPastKeys);
  const Value values = with_past(2, kPastValues);
  if (!c.has("scale") && !queries.extent(3).as_integer())
    throw bad_input("its heads' size cannot be dynamic");

  const Value products = multiply_heads(widened(queries), widened(keys), true);
  const Value scaled = products * products.scalar(c.real("scale", 1 / std::sqrt(queries.extent(3)->integer)));
  const Value cap = products.scalar(c.real("softcap", 0));
  const Value capped = c.real("softcap", 0) > 0 ? cap * call("tanh", {scaled / cap}) : scaled;
  const Value bias = score_bias(c, products);
  const Value masked = bias.defined() ? capped + bias : capped;
  if (masked.shape() != products.shape())
    throw bad_input("its mask does not suit the scores " + to_string(products.type()));
  // A softmax_precision below float32 permits lower precision but does not require it, so it is ignored.
  const bool wants_float64 = c.integer("softmax_precision", 0) == kDouble;
  Value weights =
      cast(add_node(op::Softmax{3}, {wants_float64 ? cast(masked, DType::float64) : masked}), masked.dtype());
  // A query whose keys are all masked must give zeros, but the softmax gives NaN.
  if (c.has(kMask) || c.has(kKeyLengths) || c.integer("left_window_size", -1) >= 0) {
    const Value is_blind = call("equal", {reduce(bias, Reduction::max, {-1}), bias.scalar(-HUGE_VAL)});
    weights = call("where", {is_blind, bias.scalar(0), weights});
  }

  Value result = cast(multiply_heads(weights, widened(values), false), c[0].dtype());
  if (c[0].rank() == 3) result = join_heads(result);
  const std::vector<Value> stages{scaled, capped, masked, weights};
  return {
      result, keys, values,
      cast(stages[normalize_axis(c.integer("qk_matmul_output_mode", 0), std::ssize(stages))], c[0].dtype())};
}

Value import_flex_attention(const Call& c) {
  for (const Value& input : c.all()) check_rank(input, 4, 4);
  if (!c.has("scale") && !c[0].extent(3).as_integer()) throw bad_input("its heads' size cannot be dynamic");
  const Value products = multiply_heads(widened(c[0]), widened(c[1]), true);
  const DType precision =
      c.has("softmax_precision") ? dtype_of(c.get<int64_t>("softmax_precision")) : products.dtype();
  const auto modified = [&](const char* attribute, const Value& x) {
    const Outputs results =
        c.has(attribute) ? c.run_body(attribute, {cast(x, precision)}) : cast(x, precision);
    if (results.size() != 1 || c.with(results, c.opset())[0].type() != TensorType{precision, x.shape()})
      throw bad_input(std::string("its ") + attribute + " must give one tensor like its input");
    return widened(results[0]);
  };
  const Value scores = modified(
      "score_mod", products * products.scalar(c.real("scale", 1 / std::sqrt(c[0].extent(3)->integer))));
  const Value weights = modified("prob_mod", add_node(op::Softmax{3}, {scores}));
  return cast(multiply_heads(cast(weights, products.dtype()), widened(c[2]), false), c[0].dtype());
}

Value import_rotary_embedding(const Call& c) {
  check_rank(c[0], 3, 4);
  check_float(c[0]);
  const Value x = c[0].rank() == 4 ? move_axis(c[0], 1, 2) : split_heads(c[0], c.get<int64_t>("num_heads"));
  const Expr turned =
      c.flag("rotary_embedding_dim") ? Expr(c.get<int64_t>("rotary_embedding_dim")) : x.extent(3);
  const Expr half = turned / 2;
  const auto table = [&](size_t input) {
    return slice(c.has(3) ? add_node(op::Gather{0}, {c[input], c[3]}) : c[input], -1, 0, half);
  };
  if (!(turned <= x.extent(3) && equal(half * 2, turned)).is(1))
    throw bad_input("it must turn an even number of each head's elements");
  const Value result = rotate(x, table(1), table(2), c.flag("interleaved"));
  return c[0].rank() == 4 ? move_axis(result, 2, 1) : reshape(result, c[0].shape());
}

}  // namespace

OperatorTable attention_operators() {
  return {{"Attention", import_attention},
          {"RotaryEmbedding", in_float32(import_rotary_embedding)},
          {"ai.onnx.preview.FlexAttention", import_flex_attention}};
}

}  // namespace hone::onnx_import
