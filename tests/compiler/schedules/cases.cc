#include "tests/compiler/schedules/cases.h"

#include <algorithm>

#include "compiler/passes/passes.h"
#include "compiler/tasks/layout.h"

namespace hone::test {
namespace {

using Integers = std::vector<int64_t>;

// Near the multiples of the vectors and tiles, where the remainders are.
int64_t awkward(Dice& dice, int64_t most) {
  const auto extent =
      dice.one_of<int64_t>({1, 2, 3, 5, 7, 8, 9, 13, 16, 17, 24, 31, 33, 48, 63, 65, 97, 130, 200});
  return extent <= most ? extent : dice.between(1, most);
}

Expr perhaps_dynamic(Net& net, Dice& dice, int64_t extent, int64_t least = 0) {
  return extent > std::max<int64_t>(least, 1) && dice.one_in(6) ? net.dim(least, extent) : Expr(extent);
}

DType float_type(Dice& dice) { return dice.one_in(8) ? DType::float64 : DType::float32; }

Integers random_order(Dice& dice, int64_t rank) {
  Integers order = axes_from(0, rank);
  for (int64_t i = rank - 1; i > 0; --i) std::swap(order[i], order[dice.between(0, i)]);
  return order;
}

// An input that lies in memory in the given order of its axes.
Value input_in_order(Net& net, const Shape& shape, const Integers& order, DType dtype) {
  Shape stored;
  Integers back(order.size());
  for (const int64_t axis : order) {
    back[axis] = std::ssize(stored);
    stored.push_back(shape[axis]);
  }
  return transpose(net.input(stored, dtype), back);
}

Value operand(Net& net, Dice& dice, const Shape& shape, DType dtype, int64_t constant_one_in) {
  const std::optional<Integers> extents = static_extents(shape);
  if (extents && dice.one_in(constant_one_in)) return net.weights(*extents, dtype);
  return dice.one_in(5) ? input_in_order(net, shape, random_order(dice, std::ssize(shape)), dtype)
                        : net.input(shape, dtype);
}

Value with_epilogue(Net& net, Dice& dice, Value value, int64_t channel_axis) {
  Shape bias(value.rank(), 1);
  bias[channel_axis] = value.extent(channel_axis);
  if (dice.one_in(2)) value = value + operand(net, dice, bias, value.dtype(), 1);
  if (dice.one_in(3)) value = value + operand(net, dice, value.shape(), value.dtype(), 9);
  return dice.one_in(2) ? call(dice.one_of<const char*>({"abs", "gelu", "silu", "tanh", "neg"}), {value})
                        : value;
}

struct Sliding {
  Shape data;
  Integers kernel;
  op::Window window;
};

Sliding random_sliding(Net& net, Dice& dice, int64_t channels) {
  const auto axes = dice.one_of<int64_t>({1, 2, 2, 2, 2, 3});
  Sliding sliding{{perhaps_dynamic(net, dice, dice.between(1, 2)), channels}};
  const bool usual = dice.one_in(3);
  for (int64_t k = 0; k < axes; ++k) {
    const int64_t kernel = usual ? 3 : dice.one_of<int64_t>({1, 1, 2, 3, axes < 3 ? 5 : 1});
    const int64_t dilation = !usual && dice.one_in(4) ? 2 : 1;
    const int64_t reach = (kernel - 1) * dilation + 1;
    sliding.kernel.push_back(kernel);
    sliding.window.strides.push_back(usual ? 1 : dice.between(1, 3));
    sliding.window.dilations.push_back(dilation);
    sliding.window.pads_before.push_back(dice.between(0, kernel - 1));
    sliding.window.pads_after.push_back(dice.between(0, kernel - 1));
    sliding.data.push_back(perhaps_dynamic(net, dice,
                                           reach + dice.between(0, axes == 1   ? 70
                                                                   : axes == 2 ? 15
                                                                               : 3),
                                           reach));
  }
  return sliding;
}

Value data_of(Net& net, Dice& dice, const Shape& shape, DType dtype) {
  Integers order = axes_from(0, std::ssize(shape));
  if (!dice.one_in(3)) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return input_in_order(net, shape, order, dtype);
}

Graph convolution(Net& net, Dice& dice, int64_t groups, int64_t inputs, int64_t outputs) {
  const DType dtype = float_type(dice);
  const Sliding sliding = random_sliding(net, dice, groups * inputs);
  Integers weights{groups * outputs, inputs};
  weights.insert(weights.end(), sliding.kernel.begin(), sliding.kernel.end());
  const Value data = data_of(net, dice, sliding.data, dtype);
  const Value taps = dice.one_in(4) ? net.input(shape_of(weights), dtype) : net.weights(weights, dtype);
  return net.finish({with_epilogue(net, dice, add_node(op::Conv{sliding.window, groups}, {data, taps}), 1)});
}

Shape random_shape(Net& net, Dice& dice, int64_t least = 0) {
  Shape shape(dice.between(1, 4));
  int64_t room = 6000;
  for (const int64_t axis : random_order(dice, std::ssize(shape))) {
    const int64_t extent = awkward(dice, room);
    shape[axis] = perhaps_dynamic(net, dice, extent, least);
    room /= extent;
  }
  return shape;
}

struct Matrices {
  Shape a;
  Shape b;
  bool turn_a = false;
  bool turn_b = false;
};

Matrices random_matrices(Net& net, Dice& dice) {
  const Expr m = perhaps_dynamic(net, dice, awkward(dice, 70));
  const Expr k = perhaps_dynamic(net, dice, awkward(dice, 200));
  const Expr n = perhaps_dynamic(net, dice, awkward(dice, 130));
  const bool turn_a = dice.one_in(2);
  const bool turn_b = dice.one_in(2);
  Shape a = turn_a ? Shape{k, m} : Shape{m, k};
  Shape b = turn_b ? Shape{n, k} : Shape{k, n};
  for (int64_t axes = dice.between(0, 2); axes > 0; --axes) {
    const int64_t extent = dice.between(1, 2);
    a.insert(a.begin(), dice.one_in(3) ? 1 : extent);
    b.insert(b.begin(), dice.one_in(2) ? 1 : extent);
  }
  return {a, b, turn_a, turn_b};
}

// Sums of bytes are rescaled by an int32 for each channel, with a residual, or become floats, or stay.
Value with_integer_epilogue(Net& net, Dice& dice, const Value& sum, int64_t channel_axis) {
  if (dice.one_in(4)) return sum;
  if (dice.one_in(4))
    return with_epilogue(net, dice, cast(sum, DType::float32) * net.constant(tensor_of({}, {1e-5})),
                         channel_axis);
  Shape channels(sum.rank(), 1);
  channels[channel_axis] = sum.extent(channel_axis);
  return map(
      kRescale,
      {sum, operand(net, dice, channels, DType::int32, 1), operand(net, dice, sum.shape(), DType::uint8, 9)},
      [](const auto& x) {
        return saturate(
            apply(Op::multiply_high, {x[0], x[1] * 1'000'003 + 2'000'000}) + cast(DType::int32, x[2]),
            {0, 255}, DType::uint8);
      });
}

Graph integer_convolution(Net& net, Dice& dice, int64_t groups, int64_t inputs, int64_t outputs) {
  const Sliding sliding = random_sliding(net, dice, groups * inputs);
  Integers weights{groups * outputs, inputs};
  weights.insert(weights.end(), sliding.kernel.begin(), sliding.kernel.end());
  const Value data = data_of(net, dice, sliding.data, DType::uint8);
  const DType dtype = dice.one_in(5) ? DType::int16 : DType::int8;
  const Value taps = dice.one_in(5) ? net.input(shape_of(weights), dtype) : net.weights(weights, dtype);
  const op::Conv conv{sliding.window, groups, op::Arithmetic::widened, dice.one_of<int64_t>({0, 3, 255})};
  return net.finish({with_integer_epilogue(net, dice, add_node(conv, {data, taps}), 1)});
}

Graph in_arithmetic(Dice& dice, op::Arithmetic arithmetic) {
  Graph graph = dice.one_in(3)   ? random_conv(dice)
                : dice.one_in(2) ? random_matmul(dice)
                                 : random_whole_tiles(dice);
  remove_dead_nodes(graph);
  use_tensor_cores(graph, arithmetic);
  return graph;
}

}  // namespace

Schedule random_schedule(const Space& space, Dice& dice, const std::string& preferred) {
  return space.choose([&](const Decision&, const KnobChoices& choices) {
    std::vector<KnobValue> wanted = choices.values;
    std::erase_if(wanted, [&](const KnobValue& value) {
      const auto* word = std::get_if<std::string>(&value);
      return word == nullptr || !word->starts_with(preferred);
    });
    return dice.one_of(wanted.empty() ? choices.values : wanted);
  });
}

Graph random_integer_matmul(Dice& dice) {
  Net net;
  const auto [a, b, turn_a, turn_b] = random_matrices(net, dice);
  const Value left = operand(net, dice, a, DType::uint8, 6);
  const Value sum = add_node(op::MatMul{turn_a, turn_b, op::Arithmetic::widened},
                             {left, operand(net, dice, b, DType::int8, 2)});
  return net.finish({with_integer_epilogue(net, dice, sum, sum.rank() - 1)});
}

Graph random_integer_conv(Dice& dice) {
  Net net;
  const int64_t groups = dice.one_in(4) ? dice.between(2, 3) : 1;
  const int64_t inputs = dice.one_in(2) ? 4 * dice.between(1, 8) : awkward(dice, 20);
  return integer_convolution(net, dice, groups, inputs, awkward(dice, 70));
}

Graph random_small_bytes(Dice& dice) {
  Graph graph = dice.one_in(2) ? random_integer_conv(dice) : random_integer_matmul(dice);
  for (Node& node : graph.nodes) {
    auto* constant = std::get_if<op::Constant>(&node.op);
    if (constant == nullptr || node.type.dtype != DType::int8) continue;
    for (int8_t& weight : constant->value.elements<int8_t>())
      weight = static_cast<int8_t>(dice.one_in(60) ? dice.one_of<int>({-128, -127, 127, 100}) : weight / 8);
  }
  return graph;
}

Graph random_integer_winograd(Dice& dice) {
  Net net;
  const int64_t channels = 2 * dice.between(8, 35);
  const Value data = data_of(
      net, dice,
      {perhaps_dynamic(net, dice, dice.between(1, 3)), channels, dice.between(1, 14), dice.between(1, 14)},
      DType::uint8);
  const Value weights =
      net.weights({awkward(dice, 50), channels, 3, 3}, dice.one_in(2) ? DType::int16 : DType::int8);
  const op::Conv conv{window(2, 1, dice.between(1, 2)), 1, op::Arithmetic::widened,
                      dice.one_of<int64_t>({0, 255})};
  return net.finish({with_integer_epilogue(net, dice, add_node(conv, {data, weights}), 1)});
}

Graph random_integer_window(Dice& dice) {
  Net net;
  const int64_t channels = awkward(dice, 70);
  if (!dice.one_in(3)) return integer_convolution(net, dice, channels, 1, 1);
  const Sliding sliding = random_sliding(net, dice, channels);
  const op::Pool pool{dice.one_in(2) ? op::PoolKind::max : op::PoolKind::sum, sliding.kernel, sliding.window};
  return net.finish({add_node(pool, {data_of(net, dice, sliding.data, DType::uint8)})});
}

Graph random_bfloat16(Dice& dice) {
  Net net;
  const int64_t k = 2 * awkward(dice, 40);
  Integers weights{awkward(dice, 70), k};
  if (dice.one_in(2)) {
    const Value left =
        operand(net, dice, {perhaps_dynamic(net, dice, awkward(dice, 70)), k}, DType::float32, 9);
    return net.finish({with_epilogue(
        net, dice, add_node(op::MatMul{false, true, op::Arithmetic::bfloat16}, {left, net.weights(weights)}),
        1)});
  }
  const Sliding sliding = random_sliding(net, dice, k);
  weights.insert(weights.end(), sliding.kernel.begin(), sliding.kernel.end());
  const Value data = data_of(net, dice, sliding.data, DType::float32);
  return net.finish({with_epilogue(
      net, dice,
      add_node(op::Conv{sliding.window, 1, op::Arithmetic::bfloat16}, {data, net.weights(weights)}), 1)});
}

Graph random_float16(Dice& dice) { return in_arithmetic(dice, op::Arithmetic::float16); }
Graph random_tf32(Dice& dice) { return in_arithmetic(dice, op::Arithmetic::tf32); }

Graph random_matmul(Dice& dice) {
  Net net;
  const DType dtype = float_type(dice);
  const auto [a, b, turn_a, turn_b] = random_matrices(net, dice);
  const Value left = operand(net, dice, a, dtype, 6);
  const Value product = matmul(left, operand(net, dice, b, dtype, 3), turn_a, turn_b);
  return net.finish({with_epilogue(net, dice, product, product.rank() - 1)});
}

Graph random_whole_tiles(Dice& dice) {
  Net net;
  const int64_t k = 16 * dice.between(1, 20);
  const int64_t m = 8 * dice.between(1, 18);
  const int64_t n = 8 * dice.between(1, 18);
  const bool turn_a = dice.one_in(2);
  const bool turn_b = dice.one_in(2);
  const Value left = net.input(turn_a ? Shape{k, m} : Shape{m, k});
  const Integers right = turn_b ? Integers{n, k} : Integers{k, n};
  return net.finish({with_epilogue(
      net, dice,
      matmul(left, dice.one_in(3) ? net.weights(right) : net.input(shape_of(right)), turn_a, turn_b), 1)});
}

Graph random_conv(Dice& dice) {
  Net net;
  const int64_t groups = dice.one_in(4) ? dice.between(2, 3) : 1;
  const int64_t inputs = awkward(dice, 33 / groups);
  return convolution(net, dice, groups, inputs, 1 + awkward(dice, 48 / groups));
}

Graph random_winograd(Dice& dice) {
  Net net;
  const int64_t inputs = 8 + awkward(dice, 97);
  op::Window sliding = window(2, 1, 1);
  if (dice.one_in(2)) {
    sliding.pads_before = {dice.between(0, 3), dice.between(0, 3)};
    sliding.pads_after = {dice.between(0, 3), dice.between(0, 3)};
  }
  const Shape shape{perhaps_dynamic(net, dice, dice.between(1, 2)), inputs,
                    perhaps_dynamic(net, dice, dice.between(3, 14), 3),
                    perhaps_dynamic(net, dice, dice.between(3, 18), 3)};
  const Value data = data_of(net, dice, shape, DType::float32);
  const Value taps = net.weights({awkward(dice, 3000 / inputs), inputs, 3, 3});
  return net.finish({with_epilogue(net, dice, add_node(op::Conv{sliding}, {data, taps}), 1)});
}

Graph random_other_winograd(Dice& dice) {
  Net net;
  const int64_t inputs = 8 + awkward(dice, 33);
  const auto kernel = dice.one_of<Integers>({{5, 5}, {1, 7}, {3, 1}, {2, 2}, {2, 3}, {3, 3}, {3}, {5}});
  op::Window sliding = window(std::ssize(kernel), 1, 0);
  Shape shape{perhaps_dynamic(net, dice, dice.between(1, 2)), inputs};
  for (size_t k = 0; k < kernel.size(); ++k) {
    sliding.dilations[k] = dice.one_of<int64_t>({1, 1, 2, 3});
    const int64_t reach = (kernel[k] - 1) * sliding.dilations[k] + 1;
    sliding.pads_before[k] = dice.between(0, reach - 1);
    sliding.pads_after[k] = dice.between(0, reach - 1);
    shape.push_back(perhaps_dynamic(net, dice, reach + dice.between(3, kernel.size() == 1 ? 70 : 14), reach));
  }
  Integers weights{16 + awkward(dice, 33), inputs};
  weights.insert(weights.end(), kernel.begin(), kernel.end());
  const Value data = data_of(net, dice, shape, DType::float32);
  return net.finish({with_epilogue(net, dice, add_node(op::Conv{sliding}, {data, net.weights(weights)}), 1)});
}

Graph random_strided_winograd(Dice& dice) {
  Net net;
  const int64_t inputs = 15 + awkward(dice, 17);
  const auto kernel = dice.one_of<Integers>({{3, 3}, {3, 3}, {3, 3}, {5, 5}, {4, 4}, {1, 3}, {3}, {7}});
  op::Window sliding = window(std::ssize(kernel), 2, 0);
  if (kernel.size() > 1 && dice.one_in(5)) sliding.strides[dice.between(0, 1)] = 1;
  Shape shape{perhaps_dynamic(net, dice, dice.between(1, 2)), inputs};
  for (size_t k = 0; k < kernel.size(); ++k) {
    sliding.pads_before[k] = dice.between(0, kernel[k] - 1);
    sliding.pads_after[k] = dice.between(0, kernel[k] - 1);
    shape.push_back(perhaps_dynamic(net, dice, dice.between(21, kernel.size() == 1 ? 150 : 34), kernel[k]));
  }
  Integers weights{15 + awkward(dice, 24), inputs};
  weights.insert(weights.end(), kernel.begin(), kernel.end());
  const Value data = input_in_order(net, shape, channels_last_order(shape.size()), DType::float32);
  return net.finish({with_epilogue(net, dice, add_node(op::Conv{sliding}, {data, net.weights(weights)}), 1)});
}

Graph random_large_dense(Dice& dice) {
  Net net;
  const int64_t columns = 64 * dice.between(2, 3);
  if (dice.one_in(3)) {
    const Value image = input_in_order(net, {1, dice.between(16, 20), dice.between(11, 15), 13}, {0, 2, 3, 1},
                                       DType::float32);
    const Value weights = net.weights({columns, image.extent(1)->integer, 3, 3});
    return net.finish({with_epilogue(net, dice, conv(image, weights, 3, dice.between(3, 4)), 1)});
  }
  const int64_t depth = 127 + awkward(dice, 200);
  const Value rows = net.input({perhaps_dynamic(net, dice, 31 + awkward(dice, 48)), depth});
  return net.finish({with_epilogue(net, dice, matmul(rows, net.weights({depth, columns})), 1)});
}

Graph random_dense(Dice& dice) {
  Net net;
  const int64_t columns = 23 + awkward(dice, 97);
  if (dice.one_in(2)) return convolution(net, dice, 1, 15 + awkward(dice, 48), columns);
  const int64_t depth = 31 + awkward(dice, 200) * dice.between(1, 3);
  const bool transposed = dice.one_in(2);
  const Value rows =
      net.input({dice.between(1, 2), perhaps_dynamic(net, dice, 3 + awkward(dice, 65)), depth});
  const Value weights = net.weights(transposed ? Integers{1, columns, depth} : Integers{1, depth, columns});
  return net.finish({with_epilogue(net, dice, matmul(rows, weights, false, transposed), 2)});
}

Graph random_window(Dice& dice) {
  Net net;
  const int64_t channels = 1 + awkward(dice, 65);
  if (dice.one_in(2)) return convolution(net, dice, channels, 1, 1);
  Sliding sliding = random_sliding(net, dice, channels);
  // A dilated window could miss the data altogether.
  std::ranges::fill(sliding.window.dilations, 1);
  const op::Pool pool{dice.one_in(2) ? op::PoolKind::max : op::PoolKind::average, sliding.kernel,
                      sliding.window, dice.one_in(3), dice.one_in(2)};
  return net.finish(
      {with_epilogue(net, dice, add_node(pool, {data_of(net, dice, sliding.data, float_type(dice))}), 1)});
}

Graph random_planes(Dice& dice) {
  Net net;
  const int64_t channels = dice.between(2, 9);
  const Integers taps{channels, 1, dice.between(1, 5), dice.between(1, 5)};
  const op::Window sliding{
      {1, 1}, {1, 1}, {dice.between(0, 3), dice.between(0, 3)}, {dice.between(0, 3), dice.between(0, 3)}};
  const Value data = net.input({perhaps_dynamic(net, dice, 2), channels,
                                perhaps_dynamic(net, dice, taps[2] + dice.between(0, 12), taps[2]),
                                perhaps_dynamic(net, dice, taps[3] + awkward(dice, 130), taps[3])});
  const Value weights = operand(net, dice, shape_of(taps), DType::float32, 2);
  return net.finish({with_epilogue(net, dice, add_node(op::Conv{sliding, channels}, {data, weights}), 1)});
}

Graph random_attention(Dice& dice) {
  Net net;
  const Expr batch = perhaps_dynamic(net, dice, dice.between(1, 2));
  const int64_t heads = dice.between(1, 3);
  const Expr queries = perhaps_dynamic(net, dice, awkward(dice, 130));
  const Expr keys = dice.one_in(2) ? queries : perhaps_dynamic(net, dice, awkward(dice, 70));
  const int64_t width = awkward(dice, 33);
  const int64_t shared_heads = dice.one_in(3) ? 1 : heads;
  const auto split = [&](const Expr& length, int64_t count, const Expr& extent) {
    return input_in_order(net, {batch, count, length, extent},
                          dice.one_in(2) ? Integers{0, 2, 1, 3} : Integers{0, 1, 2, 3}, DType::float32);
  };
  const Value q = split(queries, heads, width);
  Value scores = matmul(q, split(keys, shared_heads, width), false, true);
  if (dice.one_in(2))
    scores = scores + operand(net, dice, {dice.one_in(2) ? batch : 1, 1, dice.one_in(2) ? queries : 1, keys},
                              DType::float32, 3);
  const Value weights = add_node(op::Softmax{3}, {scores});
  return net.finish({transpose(matmul(weights, split(keys, shared_heads, awkward(dice, 33))), {0, 2, 1, 3})});
}

Graph random_block(Dice& dice) {
  Net net;
  const int64_t height = dice.one_of<int64_t>({12, 23, 24, 36});
  const int64_t width = dice.between(60, 70);
  const int64_t wide = (int64_t{1} << 17) / (height * width) + dice.between(1, 9);
  const int64_t pattern = dice.between(0, 3);
  const int64_t narrow = dice.between(2, 3);
  const Expr batch = dice.one_in(5) ? net.dim(1, 2) : 1;
  Value x =
      input_in_order(net, {batch, pattern < 2 ? narrow : wide, height, width}, {0, 2, 3, 1}, DType::float32);
  if (pattern < 2) x = call("relu", {conv(x, net.weights({wide, narrow, 1, 1})) + net.weights({wide, 1, 1})});
  if (pattern < 3) {
    const int64_t taps = dice.between(1, 4);
    const op::Window sliding{{pattern < 2 ? dice.between(1, 2) : 1, 1},
                             {dice.between(1, 2), 1},
                             {dice.between(0, taps - 1), 1},
                             {taps - 1, 0}};
    x = call("abs", {add_node(op::Conv{sliding, wide}, {x, net.weights({wide, 1, taps, 2})})});
  } else {
    x = x * net.input({batch, wide, 1, 1});
  }
  if (pattern > 0) x = with_epilogue(net, dice, conv(x, net.weights({narrow, wide, 1, 1})), 1);
  return net.finish({x});
}

Graph random_stem(Dice& dice) {
  Net net;
  const int64_t stride = dice.between(1, 2);
  const int64_t taps = dice.between(2, 3);
  const int64_t height = dice.one_of<int64_t>({12, 23, 24});
  const int64_t width = dice.between(60, 70);
  const int64_t wide = (int64_t{1} << 17) / ((height - 2) * (width - 2)) + dice.between(1, 9);
  const int64_t inputs = dice.between(1, 2);
  const op::Window first{
      {stride, 1}, {1, 1}, {dice.between(0, taps - 1), dice.between(0, 1)}, {dice.between(0, taps - 1), 0}};
  const Value data = data_of(net, dice, {dice.between(1, 2), inputs, height * stride, width}, DType::float32);
  const Value x =
      add_node(op::Conv{first}, {data, net.weights({wide, inputs, taps, 2})}) + net.weights({wide, 1, 1});
  const op::Window second{{2, 2}, {1, 1}, {dice.between(0, 1), 0}, {dice.between(0, 1), 1}};
  if (dice.one_in(3))
    return net.finish({add_node(op::Conv{second, wide}, {x, net.weights({wide, 1, 3, 2})})});
  return net.finish({add_node(op::Pool{op::PoolKind::max, {3, 2}, second, dice.one_in(2)}, {x})});
}

Graph random_normed(Dice& dice) {
  Net net;
  const int64_t wide = 32 + awkward(dice, 200);
  const int64_t narrow = dice.between(2, 5);
  Shape shape{(int64_t{1} << 17) / wide + dice.between(1, 9)};
  if (dice.one_in(2)) shape.insert(shape.begin(), perhaps_dynamic(net, dice, 2));
  const auto norm = [&](const Value& x) {
    return with_epilogue(net, dice, add_node(op::LayerNorm{x.rank() - 1, 1e-2}, {x}), x.rank() - 1);
  };
  const bool norm_first = dice.one_in(2);
  shape.emplace_back(norm_first ? wide : narrow);
  const Value x = net.input(shape);
  return net.finish({norm_first ? matmul(norm(x), net.weights({wide, narrow}))
                                : norm(matmul(x, net.weights({narrow, wide})))});
}

Graph random_swappable(Dice& dice) {
  Net net;
  const Expr rows = perhaps_dynamic(net, dice, awkward(dice, 70));
  const int64_t columns = awkward(dice, 70);
  const Value x = operand(net, dice, {dice.between(1, 2), rows, columns}, DType::float32, 1000);
  const std::vector<Value> writers{call("tanh", {x}), add_node(op::Softmax{2}, {x}),
                                   add_node(op::LayerNorm{2, 1e-2}, {x}),
                                   matmul(x, operand(net, dice, {columns, columns}, DType::float32, 2))};
  const Value written = dice.one_of(writers);
  const bool turned = dice.one_in(2);
  const int64_t most = awkward(dice, 48);
  const Expr other = most > 1 && dice.one_in(2) ? net.dim(1, most) : Expr(most);
  if (dice.one_in(2))
    return net.finish({matmul(written, net.input({turned ? rows : columns, other}), turned, false)});
  return net.finish({matmul(net.input({other, turned ? columns : rows}), written, false, turned)});
}

Graph random_branches(Dice& dice) {
  Net net;
  const Value x = data_of(
      net, dice, {perhaps_dynamic(net, dice, 2), 9, dice.between(1, 9), dice.between(1, 9)}, DType::float32);
  std::vector<Value> branches;
  for (int64_t count = dice.between(2, 3); count > 0; --count) {
    const int64_t pad = dice.between(0, 1);
    branches.push_back(with_epilogue(
        net, dice, conv(x, net.weights({awkward(dice, 33), 9, 2 * pad + 1, 2 * pad + 1}), 1, pad), 1));
  }
  return net.finish({concat(branches, 1)});
}

Graph random_rows(Dice& dice) {
  Net net;
  const Shape shape = random_shape(net, dice);
  const Value x = operand(net, dice, shape, float_type(dice), 1000);
  const int64_t axis = dice.one_in(2) ? x.rank() - 1 : dice.between(0, x.rank() - 1);
  Integers axes{axis};
  if (axis > 0 && dice.one_in(2)) axes.push_back(dice.between(0, axis - 1));
  const std::vector<Value> choices{add_node(op::Softmax{axis}, {x}), add_node(op::LayerNorm{axis, 1e-2}, {x}),
                                   mean(x + x.scalar(2), axes), reduce(x, Reduction::max, axes),
                                   reduce(x, Reduction::min, axes)};
  return net.finish({with_epilogue(net, dice, dice.one_of(choices), x.rank() - 1)});
}

Graph random_movement(Dice& dice) {
  Net net;
  const auto dtype = dice.one_of<DType>(
      {DType::float32, DType::float32, DType::float32, DType::uint8, DType::int64, DType::float16});
  const Shape shape = random_shape(net, dice, 1);  // A gather or a reflection needs an element to read.
  const Value x = operand(net, dice, shape, dtype, 1000);
  const int64_t axis = dice.between(0, x.rank() - 1);
  op::Pad pad{{},
              {},
              dice.one_in(2) ? op::PadMode::constant : static_cast<op::PadMode>(dice.between(1, 3)),
              integer(2, {dtype})};
  for (int64_t k = 0; k < x.rank(); ++k) {
    pad.before.push_back(dice.between(0, 2));
    pad.after.push_back(dice.between(0, 2));
  }
  Shape other = shape;
  other[axis] = 1;
  switch (dice.between(0, 5)) {
    case 0: return net.finish({transpose(x, random_order(dice, x.rank()))});
    case 1: return net.finish({concat({x, operand(net, dice, other, dtype, 2), x}, axis)});
    case 2: return net.finish({slice(x, axis, shape[axis] - 1, ceil_div(shape[axis], 2), -2)});
    case 3: return net.finish({x * operand(net, dice, other, dtype, 2)});
    case 4:
      return net.finish({add_node(
          op::Gather{axis}, {concat({x, x, x, x}, axis), net.input({dice.between(1, 9)}, DType::int32)})});
    default: return net.finish({add_node(pad, {x})});
  }
}

Graph random_image_pad(Dice& dice) {
  Net net;
  const auto dtype = dice.one_of<DType>({DType::uint8, DType::uint8, DType::int16});
  const int64_t channels = dice.one_of<int64_t>({1, 1, 32});
  const int64_t line = 128 / size_of(dtype) / channels;
  const int64_t width =
      channels == 1 && dice.one_in(2) ? dice.between(1, line / 2 - 4) : line * dice.between(1, 9);
  const Shape shape{perhaps_dynamic(net, dice, dice.between(1, 40)), dice.between(1, 12), width, channels};
  const op::Pad pad{{0, dice.between(0, 2), dice.between(0, 1), 0},
                    {0, dice.between(0, 2), dice.between(channels == 1 ? 1 : 0, 2), 0},
                    op::PadMode::constant,
                    integer(2, {dtype})};
  return net.finish({add_node(pad, {net.input(shape, dtype)})});
}

Graph random_pad(Dice& dice) {
  Net net;
  const auto dtype = dice.one_of<DType>({DType::uint8, DType::uint8, DType::int16, DType::float32});
  const Shape shape{perhaps_dynamic(net, dice, dice.between(1, 3)),
                    perhaps_dynamic(net, dice, awkward(dice, 24)), awkward(dice, 200),
                    dice.one_of<int64_t>({1, 1, 3, 32})};
  op::Pad pad{.value = integer(2, {dtype})};
  for (size_t k = 0; k < shape.size(); ++k) {
    const bool is_padded = k == 1 || k == 2 ? !dice.one_in(6) : dice.one_in(4);
    pad.before.push_back(is_padded ? dice.between(0, 3) : 0);
    pad.after.push_back(is_padded ? dice.between(0, 3) : 0);
  }
  return net.finish({add_node(pad, {net.input(shape, dtype)})});
}

}  // namespace hone::test
