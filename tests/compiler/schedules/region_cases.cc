// Graphs that are large enough to be offered fused kernels and other layouts, and no larger.
#include "compiler/graph/quantized.h"
#include "tests/compiler/schedules/cases.h"

namespace hone::test {
namespace {

constexpr int64_t kOfferedBytes = 64 << 10;

Value channels_last_input(Net& net, const Expr& batch, int64_t channels, int64_t height, int64_t width,
                          DType dtype = DType::float32) {
  return transpose(net.input({batch, height, width, channels}, dtype), {0, 3, 1, 2});
}

// A window that keeps the image about as large.
op::Window random_window_of(Dice& dice, int64_t taps) {
  const int64_t at_sides = dice.one_in(4) ? 0 : 1;
  return {{1, 1}, {1, 1}, {dice.between(0, taps - 1), at_sides}, {dice.between(0, taps - 1), at_sides}};
}

}  // namespace

Graph random_image_path(Dice& dice) {
  Net net;
  const int64_t height = dice.one_of<int64_t>({22, 24, 29});
  const int64_t width = kOfferedBytes / 4 / 8 / (height - 6) + dice.between(1, 9);
  const Expr batch = dice.one_in(5) ? net.dim(1, 2) : 1;
  Value x = channels_last_input(net, batch, 8, height, width);
  for (int64_t layers = dice.between(2, 3); layers > 0; --layers) {
    const int64_t channels = x.extent(1)->integer;
    const int64_t outputs = dice.between(8, 18);
    const int64_t taps = dice.between(2, 3);
    switch (dice.between(0, 5)) {
      case 0:
        x = add_node(op::Conv{random_window_of(dice, taps), channels},
                     {x, net.weights({channels, 1, taps, 3})});
        break;
      case 1:
        x = add_node(op::Conv{random_window_of(dice, taps)}, {x, net.weights({outputs, channels, taps, 3})});
        break;
      case 2: x = add_node(op::Pool{op::PoolKind::max, {taps, 3}, random_window_of(dice, taps)}, {x}); break;
      case 3:  // The path enters as a residual.
        x = conv(channels_last_input(net, batch, 3, x.extent(2)->integer, x.extent(3)->integer),
                 net.weights({channels, 3, 1, 1})) +
            x;
        break;
      default:
        x = call("relu", {conv(x, net.weights({outputs, channels, 1, 1})) + net.weights({outputs, 1, 1})});
    }
  }
  return net.finish({x});
}

Graph random_integer_path(Dice& dice) {
  Net net;
  const int64_t height = dice.one_of<int64_t>({22, 24, 29});
  Value x = channels_last_input(net, 1, 16, height, kOfferedBytes / 16 / (height - 4) + dice.between(1, 9),
                                DType::uint8);
  for (int64_t layers = 2; layers > 0; --layers) {
    const int64_t channels = x.extent(1)->integer;
    const int64_t form = dice.between(0, 3);
    if (form == 0) {
      x = add_node(op::Pool{op::PoolKind::max, {2, 3}, random_window_of(dice, 2)}, {x});
      continue;
    }
    const op::Conv convolution{form == 1 ? random_window_of(dice, 3) : window(2, 1, 0),
                               form == 1 ? channels : 1, op::Arithmetic::widened,
                               dice.one_of<int64_t>({0, 128})};
    const Value weights = form == 1 ? net.weights({channels, 1, 3, 3}, DType::int8)
                                    : net.weights({dice.between(16, 20), channels, 1, 1}, DType::int8);
    x = map(kRescale, {add_node(convolution, {x, weights})}, [](const auto& sum) {
      return saturate(apply(Op::multiply_high, {sum[0], 4'000'000}) + 128, {0, 255}, DType::uint8);
    });
  }
  return net.finish({x});
}

Graph random_row_path(Dice& dice) {
  Net net;
  const int64_t rows = dice.between(300, 400);
  const Expr length = dice.one_in(2) ? net.dim(1, rows) : rows;
  const auto wide = [&] { return kOfferedBytes / 4 / rows + dice.between(1, 20); };
  Value x = net.input({dice.between(1, 2), length, wide()});
  for (int64_t layers = dice.between(2, 4); layers > 0; --layers) {
    switch (dice.between(0, 4)) {
      case 0: x = add_node(op::LayerNorm{2, 1e-2}, {x}); break;
      case 1: x = add_node(op::Softmax{2}, {x}); break;
      case 2:
        x = matmul(x, net.input({x.extent(0), wide(), x.extent(2)}), false, true) *
            net.constant(tensor_of({}, {0.1}));
        break;
      default:
        x = call("tanh", {matmul(x, net.weights({x.extent(2)->integer, wide()})) *
                          net.constant(tensor_of({}, {0.1}))});
    }
  }
  return net.finish({x});
}

Graph random_planar_image(Dice& dice) {
  Net net;
  const int64_t channels = dice.between(4, 20);
  const int64_t width = kOfferedBytes / 4 / channels / 30 + dice.between(1, 9);
  Value x =
      dice.one_in(4) ? channels_last_input(net, 1, channels, 30, width) : net.input({1, channels, 30, width});
  const int64_t taps = dice.one_of<int64_t>({1, 3});
  x = dice.one_in(2) ? conv(x, net.weights({channels, 1, 3, 3}), 1, 1, channels)
                     : conv(x, net.weights({channels, channels, taps, taps}), dice.between(1, 2), taps / 2);
  return net.finish({dice.one_in(3) ? transpose(x, {0, 2, 3, 1}) : x});
}

Graph random_bottleneck(Dice& dice) {
  Net net;
  const int64_t wide = 16 * dice.between(8, 10);
  const int64_t narrow = dice.between(8, 12);
  const int64_t first_taps = dice.one_of<int64_t>({1, 1, 3});
  const int64_t taps = dice.one_of<int64_t>({3, 5});
  Value x = transpose(net.input({dice.one_in(4) ? net.dim(1, 2) : Expr(dice.between(1, 2)),
                                 dice.one_in(3) ? net.dim(3, 13) : 13, dice.between(11, 15), narrow}),
                      {0, 3, 1, 2});
  x = call("tanh", {conv(x, net.weights({wide, narrow, first_taps, first_taps}), 1, first_taps / 2)});
  x = conv(x, net.weights({wide, 1, taps, taps}), dice.between(1, 2), taps / 2, wide) +
      net.weights({wide, 1, 1});
  return net.finish({conv(x, net.weights({dice.one_of<int64_t>({5, 40, 128}), wide, 1, 1}))});
}

Graph random_joins(Dice& dice) {
  Net net;
  const auto channels = [&] { return dice.one_of<int64_t>({3, 16, 16, 32}); };
  const Expr batch = dice.one_in(4) ? net.dim(1, 2) : Expr(dice.between(1, 2));
  const Expr height = dice.one_in(4) ? net.dim(2, 5) : Expr(dice.between(1, 5));
  std::vector<Value> values{net.input({batch, channels(), height, dice.between(2, 6)})};
  const auto recent = [&] { return dice.one_in(2) ? values.back() : dice.one_of(values); };
  const auto convolved = [&](const Value& x, int64_t outputs) {
    return conv(x, net.weights({outputs, x.extent(1)->integer, 1, 1}));
  };
  for (int64_t count = dice.between(4, 9); count > 0; --count) {
    const Value x = recent();
    const int64_t half = std::max<int64_t>(x.extent(1)->integer / 2, 1);
    switch (x.extent(1)->integer > 100 ? 0 : dice.between(0, 6)) {
      case 0:
      case 1: values.push_back(call("tanh", {convolved(x, channels())})); break;
      case 2: values.push_back(slice(x, 1, dice.between(0, 1) * (x.extent(1)->integer - half), half)); break;
      case 3: values.push_back(add_node(op::Pool{op::PoolKind::max, {3, 3}, window(2, 1, 1)}, {x})); break;
      case 4: values.push_back(x + convolved(recent(), x.extent(1)->integer)); break;
      default:
        values.push_back(
            concat(dice.one_in(2) ? std::vector{x, recent()} : std::vector{recent(), x, recent()}, 1));
    }
  }
  const Value last = convolved(concat({values.back(), recent()}, 1), 16);
  const Value beside = convolved(recent(), 16);
  const auto flat = [](const Value& x) { return reshape(x, {x.extent(0), 16, x.extent(2) * x.extent(3)}); };
  const Value joined =
      dice.one_in(2) ? concat({last, beside}, dice.between(0, 3)) : concat({flat(last), flat(beside)}, 2);
  return net.finish(
      {dice.one_in(2) ? joined : call("abs", {joined}), dice.one_in(3) ? recent() : mean(joined, {1})});
}

}  // namespace hone::test
