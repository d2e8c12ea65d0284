// The cases that only a GPU's kernels take.
#include "compiler/passes/passes.h"
#include "compiler/passes/pipeline.h"
#include "tests/compiler/schedules/cases.h"
#include "tests/kit/net.h"

namespace hone::test {
namespace {

Graph lowered(Graph graph, op::Arithmetic arithmetic) {
  return with_tensor_cores(optimize(std::move(graph), true), arithmetic);
}

Graph any_attention(Dice& dice) {
  return dice.one_in(2) ? random_attention(dice) : random_cached_attention(dice);
}

}  // namespace

Graph random_gpu_attention(Dice& dice) { return optimize(any_attention(dice), true); }

Graph random_attention_in_11_bits(Dice& dice) {
  Graph graph = any_attention(dice);
  return lowered(std::move(graph), dice.one_in(3) ? op::Arithmetic::tf32 : op::Arithmetic::float16);
}

Graph random_gpu_bfloat16(Dice& dice) {
  Graph graph = dice.one_in(3)   ? any_attention(dice)
                : dice.one_in(2) ? random_whole_tiles(dice)
                                 : random_conv(dice);
  return lowered(std::move(graph), op::Arithmetic::bfloat16);
}

Graph transformer_layer(const Expr& tokens, Net& net, int64_t heads, int64_t head_size) {
  const int64_t width = heads * head_size;
  const auto dense = [&](const Value& x, int64_t from, int64_t to) {
    return matmul(x, net.weights({from, to})) * x.scalar(1 / std::sqrt(from)) + net.weights({to});
  };
  const auto normed = [](const Value& x) { return add_node(op::LayerNorm{2, 1e-5}, {x}); };
  const Value x = normed(net.input({1, tokens, width}));
  const auto in_heads = [&] {
    return transpose(reshape(dense(x, width, width), {1, tokens, heads, head_size}), {0, 2, 1, 3});
  };
  const Value queries = in_heads();
  const Value scores = matmul(queries, in_heads(), false, true) + net.input({1, 1, 1, tokens});
  const Value mixed = matmul(add_node(op::Softmax{3}, {scores}), in_heads());
  const Value y =
      normed(dense(reshape(transpose(mixed, {0, 2, 1, 3}), {1, tokens, width}), width, width) + x);
  return net.finish({normed(dense(call("relu", {dense(y, width, 4 * width)}), 4 * width, width) + y)});
}

Graph random_float16_layer(Dice& dice) {
  Net net;
  const Expr tokens = dice.one_in(2) ? net.dim(1, 40) : dice.between(1, 40);
  const int64_t heads = dice.between(1, 3);
  return lowered(transformer_layer(tokens, net, heads, dice.one_of<int64_t>({6, 16, 24})),
                 op::Arithmetic::float16);
}

Graph random_long_rows(Dice& dice) {
  Net net;
  const int64_t length = dice.between(4096, 70000);
  const int64_t rows = dice.between(1, 3);
  const Value x = net.input({rows, dice.one_in(3) ? net.dim(1, length) : length});
  const std::vector<Value> choices{add_node(op::Softmax{1}, {x}), add_node(op::LayerNorm{1, 1e-2}, {x}),
                                   mean(x + x.scalar(2), {1}), reduce(x, Reduction::max, {1})};
  return net.finish({dice.one_of(choices)});
}

}  // namespace hone::test
