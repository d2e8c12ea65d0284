// ONNX Runtime's GroupQueryAttention and RotaryEmbedding, which its GenAI model builder emits for decoders.
#include <cmath>

#include "compiler/graph/shapes.h"
#include "compiler/import/onnx/heads.h"
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/safeguards.h"

namespace hone::onnx_import {
namespace {

// GroupQueryAttention's inputs, after the queries, keys and values.
constexpr size_t kPastKeys = 3;
constexpr size_t kPastValues = 4;
constexpr size_t kLastPositions = 5;
constexpr size_t kTotal = 6;
constexpr size_t kCosines = 7;
constexpr size_t kSines = 8;
constexpr size_t kPositions = 9;
constexpr size_t kBias = 10;
constexpr size_t kSinks = 11;

// Gathers each position's row from the sine or cosine cache in input `table`.
Value angles_at(const Call& c, size_t table, const Value& positions) {
  check_rank(c[table], 2, 2);
  return add_node(op::Gather{0}, {c[table], checked_up_to(c, positions, c[table].extent(0) - 1,
                                                          Requirement::index_in_range)});
}

// The int64 tensor [1, count] that holds first, first + 1, and so on.
Value counting_from(const Call& c, const Expr& first, const Expr& count) {
  return compute("positions", c.writer(), {}, [&](Definition& d) {
    d.add(map_stage({1, count}, [&](const Indices& i) { return first + i[1]; }));
  });
}

// The queries, keys and values, each as [batch, length, heads, size]. Input 0 may hold all three (packed
// QKV).
std::vector<Value> split_inputs(const Call& c) {
  const int64_t heads = c.get<int64_t>("num_heads");
  const int64_t key_heads = c.get<int64_t>("kv_num_heads");
  if (heads < 1 || key_heads < 1 || heads > kMaxElements || heads % key_heads != 0)
    throw bad_input("its num_heads must be a multiple of kv_num_heads");
  check_rank(c[0], 3, 3);
  check_float(c[0]);
  if (c.has(1) || c.has(2)) {
    for (const size_t input : {1, 2}) check_rank(c[input], 3, 3);
    return {split_heads(c[0], heads), split_heads(c[1], key_heads), split_heads(c[2], key_heads)};
  }
  const Value all = split_heads(c[0], heads + 2 * key_heads);
  return {slice(all, 2, 0, heads), slice(all, 2, heads, key_heads),
          slice(all, 2, heads + key_heads, key_heads)};
}

// ONNX Runtime also accepts right-padded sequences, and a past KV cache with unused room. hone does not: the
// length inputs must say that every sequence fills the cache, or the run fails.
Value attend(const Call& c, const Value& queries, const Value& keys, const Value& values) {
  const Shape shape = queries.shape();
  if (!shape[3].as_integer()) throw bad_input("its heads' size cannot be dynamic");
  if (c.integer("qk_output", 0) != 0) throw bad_input("qk_output is not supported");
  const Expr total = keys.extent(2);
  const Expr past = total - shape[2];
  const Value fills =
      map("fills",
          {cast(reshape(c[kLastPositions], {shape[0]}), DType::int64),
           cast(reshape(c[kTotal], {}), DType::int64), c.add_extents({total}, {})},
          [](const std::vector<Expr>& x) { return equal(x[0] + 1, x[2]) && equal(x[1], x[2]); });
  std::vector<Value> inputs{keys, values, queries, fills};
  const auto read = [&](size_t input, const Indices& at) {
    return element(static_cast<int64_t>(input), inputs[input].dtype(), at);
  };
  const auto add_input = [&](const Value& value) {
    inputs.push_back(cast(value, DType::float32));
    return inputs.size() - 1;
  };

  op::Attention op{.scale = c.real("scale", 0) != 0 ? c.real("scale", 0) : 1 / std::sqrt(shape[3]->integer),
                   .cap = std::max(c.real("softcap", 0), 0.0)};
  op.query = map_stage(shape, [&](const Indices& i) { return cast(DType::float32, read(2, i)); });
  op.end = map_stage({shape[0], shape[2]}, [&](const Indices& i) {
    return require(Requirement::length_in_range, read(3, {i[0]}), past + i[1] + 1);
  });
  const int64_t window = c.integer("local_window_size", -1);
  if (window == 0) throw bad_input("its local_window_size must be -1 or positive");
  if (window > 0 && window < total->range.max)
    op.first =
        map_stage({shape[0], shape[2]}, [&](const Indices& i) { return max(past + i[1] + 1 - window, 0); });
  if (c.has(kBias)) {
    const Shape scores{shape[0], shape[1], shape[2], total};
    const size_t bias = add_input(add_node(op::Broadcast{scores}, {c[kBias]}));
    op.bias = map_stage(scores, [&](const Indices& i) { return read(bias, i); });
  }
  if (c.has(kSinks)) {
    const size_t sinks = add_input(reshape(c[kSinks], {shape[1]}));
    op.sink = map_stage({shape[1]}, [&](const Indices& i) { return read(sinks, i); });
  } else if (c.integer("smooth_softmax", 0) == 1) {
    op.sink = map_stage({shape[1]}, [](const Indices&) { return real(0); });
  }
  return add_node(op, inputs);
}

Outputs import_group_query_attention(const Call& c) {
  std::vector<Value> x = split_inputs(c);
  if (c.has(kPastKeys)) check_rank(c[kPastKeys], 4, 4);
  if (c.flag("do_rotary")) {
    const Value positions =
        c.has(kPositions) ? c[kPositions]
                          : counting_from(c, c.has(kPastKeys) ? c[kPastKeys].extent(2) : 0, x[0].extent(1));
    const Value cosines = angles_at(c, kCosines, positions);
    const Value sines = angles_at(c, kSines, positions);
    for (Value& turned : std::span(x).first(2))
      turned = cast(rotate(cast(turned, DType::float32), cosines, sines, c.flag("rotary_interleaved")),
                    turned.dtype());
  }
  const auto with_past = [&](const Value& fresh, size_t past) {
    return c.has(kPastKeys) ? concat({c[past], move_axis(fresh, 2, 1)}, 2) : move_axis(fresh, 2, 1);
  };
  const Value keys = with_past(x[1], kPastKeys);
  const Value values = with_past(x[2], kPastValues);
  return {cast(join_heads(attend(c, move_axis(x[0], 2, 1), keys, values)), c[0].dtype()), keys, values};
}

// If position_ids is a single number, it is the first token's position, and later tokens count up from it.
Value import_rotary_embedding(const Call& c) {
  check_rank(c[0], 3, 4);
  check_float(c[0]);
  if (c.real("scale", 1) != 1 || c.flag("is_packed_batching"))
    throw bad_input("scale and is_packed_batching are not supported");
  const Expr pairs =
      c.flag("rotary_embedding_dim") ? Expr(c.get<int64_t>("rotary_embedding_dim") / 2) : c[2].extent(-1);
  const int64_t heads = c.flag("num_heads") ? c.get<int64_t>("num_heads")
                                            : (c[0].extent(2) / (pairs * 2)).as_integer().value_or(0);
  const Value x = c[0].rank() == 4 ? move_axis(c[0], 1, 2) : split_heads(c[0], heads);
  const Value positions = c[1].rank() < 2 ? counting_from(c, 0, x.extent(1)) + reshape(c[1], {}) : c[1];
  const auto table = [&](size_t input) { return slice(angles_at(c, input, positions), -1, 0, pairs); };
  const Value result = rotate(x, table(2), table(3), c.flag("interleaved"));
  return c[0].rank() == 4 ? move_axis(result, 2, 1) : reshape(result, c[0].shape());
}

}  // namespace

OperatorTable decoder_operators() {
  return {{"com.microsoft.GroupQueryAttention", import_group_query_attention},
          {"com.microsoft.RotaryEmbedding", in_float32(import_rotary_embedding)}};
}

}  // namespace hone::onnx_import
