#include "compiler/passes/integer_passes.h"

#include "tests/compiler/passes/expect_pass.h"

namespace hone::test {
namespace {

// Scales are powers of two where a test wants the very same results.
class IntegerPasses : public testing::Test {
 protected:
  Value bytes(const Shape& shape, DType dtype = DType::uint8) { return net.input(shape, dtype); }
  Value whole(double value) { return net.constant(tensor_of({}, {value}, DType::int32)); }
  Value real(double value) { return net.constant(tensor_of({}, {value})); }

  Value dequantize(const Value& x, double scale = 0.25, double zero_point = 3) {
    return add_node(dequantize_function(x.dtype()), {x, real(scale), whole(zero_point)});
  }
  Value quantize(const Value& x, double scale = 0.5, double zero_point = 7, DType to = DType::uint8) {
    return add_node(quantize_function(to), {x, real(scale), whole(zero_point)});
  }
  Value centre(const Value& x, double zero_point) {
    return add_node(centre_function(x.dtype()), {x, whole(zero_point)});
  }
  static Value max_pool(const Value& x) {
    return add_node(op::Pool{op::PoolKind::max, {2, 2}, window(2, 1, 0)}, {x});
  }

  // For passes that may round a result the other way.
  static void expect_within_a_step(Pass pass, const Graph& before) {
    Graph after = before;
    ASSERT_TRUE(pass(after));
    remove_dead_nodes(after);
    for (const Node& node : after.nodes) EXPECT_FALSE(is_float(node.type.dtype)) << to_string(after);
    const std::vector<Tensor> inputs = random_inputs(before);
    const std::vector<double> expected = values_of(evaluate(before, inputs)[0]);
    EXPECT_THAT(values_of(evaluate(after, inputs)[0]), testing::Pointwise(testing::DoubleNear(1), expected));
    EXPECT_GT(std::ranges::max(expected) - std::ranges::min(expected), 20);
  }

  Net net;
};

TEST_F(IntegerPasses, FoldUnquantizedConstantsLeavesWeightsAsBytes) {
  expect_fires(fold_unquantized_constants, net.finish({dequantize(quantize(net.weights({4})))}),
               {"dequantize"});
  expect_idle(fold_unquantized_constants, net.finish({centre(net.weights({4}, DType::int8), 1)}));
}

TEST_F(IntegerPasses, MakeUnsignedTurnsComputedInt8Only) {
  const Value x = quantize(net.input({1, 1, 3, 3}), 0.01, -5, DType::int8);
  const Graph graph = expect_fires(make_unsigned, net.finish({dequantize(max_pool(x))}),
                                   {"add", "quantize", "pool", "dequantize"});
  for (const Node& node : graph.nodes) EXPECT_NE(node.type.dtype, DType::int8);
  expect_idle(make_unsigned, net.finish({dequantize(net.weights({4}, DType::int8))}));
}

TEST_F(IntegerPasses, SinkDequantizePassesWhatOnlyMoves) {
  const Value x = dequantize(bytes({1, 2, 3, 3}));
  const auto padded = [&](double value) {
    return add_node(op::Pad{{0, 0, 1, 0}, {0, 0, 0, 1}, op::PadMode::constant, hone::real(value)}, {x});
  };
  expect_fires(sink_dequantize, net.finish({max_pool(padded(0.5))}), {"pad", "pool", "dequantize"});
  expect_idle(sink_dequantize,
              net.finish({padded(0.3), padded(1e-30), concat({x, dequantize(bytes({1, 2, 3, 3}), 0.5)}, 1)}));
}

TEST_F(IntegerPasses, RaiseQuantizePassesMovesAndCancelsItsInverse) {
  const Value x = bytes({1, 2, 3, 3});
  expect_fires(raise_quantize, net.finish({quantize(max_pool(net.input({1, 2, 3, 3})), 0.01)}),
               {"quantize", "pool"});
  expect_fires(raise_quantize, net.finish({max_pool(quantize(dequantize(x, 0.3, 9), 0.3, 9))}), {"pool"});
  expect_idle(raise_quantize, net.finish({quantize(dequantize(x, 0.3, 9), 0.3, 8)}));
}

// One coarse step, which merging the first two would often cost, is 16 of the last.
TEST_F(IntegerPasses, RescalesInARowKeepEachRounding) {
  const auto rounded = [&](const Value& x, double scale) {
    return dequantize(quantize(x, scale, 128), scale, 128);
  };
  const Graph graph =
      net.finish({rounded(max_pool(rounded(rounded(net.input({1, 4, 20, 20}), 0.125), 0.25)), 0x1p-6)});
  const std::vector<Tensor> inputs = random_inputs(graph);
  EXPECT_TRUE(are_close(evaluate(optimize(graph), inputs), evaluate(graph, inputs), 0));
}

TEST_F(IntegerPasses, MakeSumsIntegerTakesProductsAndMeans) {
  const Value x = dequantize(bytes({4, 8}));
  expect_fires(make_sums_integer, net.finish({matmul(x, dequantize(net.weights({8, 3}, DType::int8)))}),
               {"centre", "centre", "matmul", "mul", "dequantize"});
  expect_within_a_step(whole_pipeline, net.finish({quantize(mean(x, {1}), 0.15)}));
  expect_idle(make_sums_integer, net.finish({matmul(x, net.weights({8, 3}))}));
}

TEST_F(IntegerPasses, MakeSumsIntegerLeavesWhatWouldOverflow) {
  const auto square = [&](int64_t depth) {
    const Value x = dequantize(bytes({1, depth}), 1, 0);
    return net.finish({matmul(x, x, false, true)});
  };
  Graph longest = square(33'025);
  EXPECT_TRUE(make_sums_integer(longest));
  expect_idle(make_sums_integer, square(33'026));
}

TEST_F(IntegerPasses, FuseRescalesTakesClippedLinearFunctions) {
  const Value a = dequantize(bytes({500}), 0.031);
  const Value b = dequantize(bytes({500}), 0.047, 200);
  expect_within_a_step(fuse_rescales, net.finish({quantize(call("relu", {a + b * real(0.9)}), 0.053)}));
  expect_idle(fuse_rescales, net.finish({quantize(a * b), quantize(call("exp", {a}))}));
}

TEST_F(IntegerPasses, TabulateFunctionsTakesThoseOfOneByte) {
  const Value x = dequantize(bytes({500}, DType::int8), 0.03);
  expect_fires(tabulate_functions, net.finish({quantize(x * call("sigmoid", {x}), 0.02)}), {"table"});
  expect_idle(tabulate_functions, net.finish({quantize(x * dequantize(bytes({500})))}));
  expect_idle(tabulate_functions, net.finish({quantize(call("sqrt", {x}))}));
}

TEST_F(IntegerPasses, MakeSoftmaxIntegerNeedsStepsThatItCanReach) {
  const Value shares = add_node(op::Softmax{1}, {dequantize(bytes({50, 6}), 0.02)});
  expect_within_a_step(make_softmax_integer, net.finish({quantize(shares, 0x1p-8, 0)}));
  expect_idle(make_softmax_integer, net.finish({quantize(shares, 0x1p-12, 0)}));
}

TEST_F(IntegerPasses, NarrowProductsMultipliesTheBytesThemselves) {
  const Value weights = centre(net.weights({4, 5, 3, 3}, DType::int8), 0);
  const Graph before = net.finish({conv(centre(bytes({1, 5, 6, 6}), 11), weights, 1, 1),
                                   matmul(centre(bytes({3, 7}), 200), centre(bytes({7, 2}), 9))});
  Graph after = before;
  EXPECT_TRUE(narrow_products(after));
  remove_dead_nodes(after);
  for (const Node& node : after.nodes) {
    if (kind_of(node.op) == Kind::conv || kind_of(node.op) == Kind::matmul)
      EXPECT_EQ(after[node.inputs[0]].type.dtype, DType::uint8);
  }
  EXPECT_TRUE(are_close(evaluate(after, random_inputs(before)), evaluate(before, random_inputs(before))));
  expect_idle(narrow_products,
              net.finish({matmul(net.input({3, 7}, DType::int32), centre(bytes({7, 2}), 9))}));
}

}  // namespace
}  // namespace hone::test
