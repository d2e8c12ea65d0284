#include <cmath>
#include <limits>

#include "tests/compiler/schedules/cases.h"

namespace hone::test {
namespace {

Expr perhaps_dynamic(Net& net, Dice& dice, int64_t most) {
  return dice.one_in(2) && most > 1 ? net.dim(1, most) : most;
}

}  // namespace

Graph random_block_weights(Dice& dice) {
  Net net;
  const op::BlockMatMul op{dice.one_of<int64_t>({2, 4, 4, 8, 8}), dice.one_of<int64_t>({16, 32, 32, 48, 128}),
                           dice.one_in(2), !dice.one_in(4)};
  const int64_t blocks = dice.between(1, 5);
  const int64_t columns = dice.between(1, 90);
  Value x = net.input({dice.between(1, 2), perhaps_dynamic(net, dice, dice.one_of<int64_t>({1, 1, 2, 7, 45})),
                       blocks * op.block});
  // Data at its extremes gives the largest sums that the narrow accumulators can meet.
  if (dice.one_in(3)) x = dice.one_in(2) ? call("sign", {x}) : call("sign", {call("abs", {x})});
  Tensor codes(DType::uint8, {columns, blocks * op.block * op.bits / 8});
  const bool are_largest = dice.one_in(4);
  for (uint8_t& byte : codes.elements<uint8_t>()) byte = are_largest ? UINT8_MAX : dice.between(0, UINT8_MAX);
  std::vector<Value> operands{
      x, net.constant(codes),
      net.weights({columns, blocks}, dice.one_of<DType>({DType::float32, DType::float16, DType::bfloat16}))};
  if (op.has_zeros) {
    Tensor zeros(dice.one_of<DType>({DType::uint8, DType::float32}), {columns, blocks});
    for (int64_t i = 0; i < zeros.size(); ++i) zeros.set_integer(i, dice.between(0, (1 << op.bits) - 1));
    operands.push_back(net.constant(zeros));
  }
  const Value product = add_node(op, operands);
  return net.finish({dice.one_in(2) ? product : call("relu", {product + net.input(product.shape())})});
}

Graph random_cached_attention(Dice& dice) {
  Net net;
  const int64_t batch = dice.between(1, 2);
  const int64_t key_heads = dice.between(1, 3);
  const int64_t heads = key_heads * dice.one_of<int64_t>({1, 2, 3, 9});
  const auto size = dice.one_of<int64_t>({3, 16, 20, 64});
  const Expr queries = perhaps_dynamic(net, dice, dice.one_of<int64_t>({1, 1, 3, 20, 50}));
  const Expr past = perhaps_dynamic(net, dice, dice.between(0, 140));
  const Expr keys = past + queries;
  const DType dtype = dice.one_in(4) ? DType::float16 : DType::float32;
  const auto cache = [&](int64_t length) {
    if (dice.one_in(2)) return net.input({batch, key_heads, keys, length}, dtype);
    return transpose(net.input({batch, keys, key_heads, length}, dtype), {0, 2, 1, 3});
  };
  const std::vector<Value> inputs{cache(size), cache(dice.one_in(2) ? size : 24),
                                  net.input({batch, heads, queries, size}), net.input({batch, queries, keys}),
                                  net.input({heads})};
  const auto read = [](int64_t input, const Indices& at) { return element(input, DType::float32, at); };

  op::Attention op{
      .scale = 4 / std::sqrt(size), .cap = dice.one_in(4) ? 2.0 : 0, .zeroes_nan = dice.one_in(2)};
  op.query = map_stage(inputs[2].shape(), [&](const Indices& i) { return read(2, i); });
  const int64_t window = dice.between(1, 40);
  if (!dice.one_in(3))
    op.end = map_stage({batch, queries}, [&](const Indices& i) { return past + i[1] + 1; });
  if (dice.one_in(3))
    op.first = map_stage({batch, queries}, [&](const Indices& i) { return past + i[1] + 1 - window; });
  if (dice.one_in(3)) op.sink = map_stage({heads}, [&](const Indices& i) { return read(4, i); });
  if (dice.one_in(2)) {
    // The mask hides later keys, and from some queries all of them.
    const double hidden = op.zeroes_nan ? -HUGE_VAL : std::numeric_limits<float>::lowest();
    const int64_t padding = dice.one_of<int64_t>({0, 0, 2, 70});
    op.bias = map_stage({batch, heads, queries, keys}, [&](const Indices& i) {
      return select(i[3] <= past + i[2] && i[3] >= padding, read(3, {i[0], i[2], i[3]}), real(hidden));
    });
  }
  return net.finish({add_node(op, inputs)});
}

}  // namespace hone::test
