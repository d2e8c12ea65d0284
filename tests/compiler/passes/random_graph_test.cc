// Random graphs, made of what the passes look for, give the same values optimised and compiled.
#include "tests/compiler/passes/expect_pass.h"
#include "tests/compiler/schedules/cases.h"
#include "tests/kit/compiled.h"

namespace hone::test {
namespace {

// Every value has rank 4.
Value grow(Net& net, Dice& dice, const std::vector<Value>& values) {
  const Value x = dice.one_in(3) ? dice.one_of(values) : values.back();
  std::vector<Value> alike = values;
  std::erase_if(alike, [&](const Value& other) { return other.shape() != x.shape(); });
  const int64_t axis = dice.between(0, 3);
  const int64_t extent = x.extent(axis)->integer;
  std::vector<int64_t> order{0, 1, 2, 3};
  std::swap(order[axis], order[dice.between(0, 3)]);
  std::vector<int64_t> along(4 - axis, 1);
  along[0] = extent;
  const auto* const arithmetic = dice.one_of<const char*>({"add", "mul", "sub"});
  const bool is_small = element_count(x.shape())->integer < 400;
  const int64_t cut = dice.between(0, extent - 1);
  switch (dice.between(0, 14)) {
    case 0: return transpose(x, order);
    case 1: return reshape(x, transpose(x, order).shape());
    case 2: return call(arithmetic, {x, net.weights(along)});
    case 3: return call(arithmetic, {x.scalar(dice.one_of<double>({0.5, 1, 2})), x});
    case 4: return call(arithmetic, {x, dice.one_of(alike)});
    case 5: return call(dice.one_of<const char*>({"relu", "neg", "tanh"}), {x});
    case 6: return matmul(x, net.weights({x.extent(3)->integer, dice.between(1, 4)}));
    case 7: return matmul(x, transpose(dice.one_of(alike), {0, 1, 3, 2})) * x.scalar(0.25);
    case 8: return conv(x, net.weights({dice.between(1, 4), x.extent(1)->integer, 3, 3}), 1, 1);
    case 9:
      return is_small
                 ? add_node(op::Pad{{0, 0, 1, 0}, {0, 0, 1, 1}, {}, real(dice.one_of<double>({0, 0, 1}))},
                            {x})
                 : x;
    case 10:
      return add_node(
          op::Pool{dice.one_in(2) ? op::PoolKind::max : op::PoolKind::average, {3, 3}, window(2, 2, 1)}, {x});
    case 11: return is_small ? concat({x, dice.one_of(alike)}, axis) : slice(x, axis, cut, 1);
    case 12:
      return concat({slice(x, axis, 0, cut), slice(dice.one_of(alike), axis, cut, extent - cut)}, axis);
    case 13: return slice(x, axis, cut, extent - cut);
    default: return x + mean(x, {2, 3});
  }
}

TEST(RandomGraphs, OptimisingKeepsTheValues) {
  for (uint64_t seed = 0; seed < 400; ++seed) {
    Dice dice(seed);
    Net net;
    std::vector<Value> values{net.input({dice.between(1, 2), 3, 3, dice.between(1, 4)})};
    for (int step = 0; step < 14; ++step) values.push_back(grow(net, dice, values));
    const Graph graph = net.finish({values.back(), dice.one_of(values)});
    const Graph optimized = optimize(graph);
    const std::vector<Tensor> inputs = random_inputs(graph);
    const std::vector<Tensor> expected = evaluate(graph, inputs);
    ASSERT_TRUE(are_close(evaluate(optimized, inputs), expected, 1e-4))
        << "seed " << seed << "\n"
        << to_string(graph) << to_string(optimized);
    if (seed % 8 == 0)
      ASSERT_TRUE(are_close(Compiled(optimized).run(inputs), expected, 1e-4)) << "seed " << seed << "\n"
                                                                              << to_string(optimized);
  }
}

}  // namespace
}  // namespace hone::test
