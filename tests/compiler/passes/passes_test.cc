#include <cmath>
#include <numbers>

#include "tests/compiler/passes/expect_pass.h"

namespace hone::test {
namespace {

TEST(RemoveDeadNodes, KeepsInputsAndWhatOutputsNeed) {
  Net net;
  call("exp", {net.input({2})});
  Graph graph = net.finish({call("relu", {net.input({3})})});
  EXPECT_TRUE(remove_dead_nodes(graph));
  EXPECT_EQ(operations_of(graph), std::vector<std::string>{"relu"});
  EXPECT_EQ(graph[graph.inputs[0].node].type.shape, Shape{2});
  EXPECT_FALSE(remove_dead_nodes(graph));
}

TEST(MergeCommonNodes, MergesOnlyEquals) {
  Net net;
  const Value x = net.input({3, 3});
  expect_fires(merge_common_nodes, net.finish({(x * x.scalar(2)) + (x * x.scalar(2))}), {"mul", "add"});
  expect_idle(merge_common_nodes, net.finish({x * x.scalar(0.0), x * x.scalar(-0.0), matmul(x, x),
                                              matmul(x, x, true), net.input({3, 3})}));
}

TEST(FoldConstants, FoldsWhatIsKnownAndDoesNotGrow) {
  Net net;
  const Value x = net.input({4, 3});
  expect_fires(fold_constants, net.finish({x + call("exp", {transpose(net.weights({3, 4}), {1, 0})})}),
               {"add"});
  expect_idle(fold_constants, net.finish({add_node(op::Broadcast{{1000, 1000}}, {net.weights({1})})}));
  expect_idle(fold_constants, net.finish({add_node(op::Broadcast{{net.dim(1, 4)}}, {net.weights({1})})}));
}

TEST(SimplifyArithmetic, DropsIdentities) {
  Net net;
  const Value x = net.input({5});
  expect_fires(simplify_arithmetic,
               net.finish({call("relu", {(x.scalar(1) * x + x.scalar(-0.0)) / x.scalar(1)})}), {"relu"});
  expect_fires(simplify_arithmetic, net.finish({x + net.constant(Tensor(DType::float32, {2, 5}))}),
               {"add", "broadcast"});
  expect_fires(simplify_arithmetic, net.finish({matmul(net.input({2, 5}), net.input({5, 2})) + x.scalar(0)}),
               {"matmul"});
  expect_fires(simplify_arithmetic, net.finish({call("pow", {x, x.scalar(3)})}), {"square", "mul"});
  expect_idle(simplify_arithmetic, net.finish({x + x.scalar(0), x * x.scalar(0), x.scalar(0) - x,
                                               x.scalar(1) / x, call("sub", {x, x})}));
}

TEST(ZeroDeadWeights, OnlyBesideLiveOnesAndWhereNothingCanTell) {
  Net net;
  const Value x = net.input({1, 2});
  const auto layer = [&](const Value& data, double live) {
    return matmul(data, net.constant(tensor_of({2, 2}, {live, 1e-40, live, 1e-41}))) +
           net.constant(tensor_of({2}, {live, 1e-39}));
  };
  const auto last = [&](const Value& data) { return matmul(data, net.weights({2, 2})); };
  const Graph graph = expect_fires(zero_dead_weights, net.finish({last(call("relu", {layer(x, 1)}))}),
                                   {"matmul", "add", "relu", "matmul"});
  for (const Node& node : graph.nodes) {
    const auto* constant = node.as<op::Constant>();
    for (const double value : constant != nullptr ? values_of(constant->value) : std::vector<double>())
      EXPECT_TRUE(value == 0 || std::abs(value) > 1e-30) << value;
  }
  expect_idle(zero_dead_weights,
              net.finish({layer(x, 1), call("log", {last(layer(x, 1))}), last(layer(x, 1)) * x.scalar(1e30),
                          last(x / layer(x, 1)), last(layer(x, 1e-38))}));
}

TEST(SimplifyViews, JoinsChainsAndDropsWhatMovesNothing) {
  Net net;
  const Value x = net.input({2, 1, 6});
  expect_fires(simplify_views, net.finish({reshape(reshape(x, {12}), {3, 4})}), {"reshape"});
  expect_fires(simplify_views, net.finish({transpose(x, {1, 0, 2})}), {"reshape"});
  expect_fires(simplify_views, net.finish({transpose(transpose(net.input({2, 3, 4}), {1, 2, 0}), {0, 2, 1})}),
               {"transpose"});
  expect_idle(simplify_views, net.finish({transpose(net.input({3, 3}), {1, 0}), slice(x, 2, 5, 6, -1),
                                          add_node(op::Pad{{0, 0, 1}, {0, 0, -1}}, {x})}));
}

TEST(SimplifyViews, TransposesAxesWithoutMergingThem) {
  Net net;
  const Expr batch = net.dim(1, 3);
  const Value x = net.input({batch, 2, 1, 4, 5});
  expect_fires(simplify_views,
               net.finish({reshape(transpose(reshape(x, {batch * 2, 4, 5}), {0, 2, 1}), {batch, 10, 4})}),
               {"transpose", "reshape"});
  expect_idle(simplify_views,
              net.finish({reshape(transpose(reshape(x, {batch * 2, 2, 10}), {0, 2, 1}), {batch, 40})}));
}

TEST(FoldBatchNorm, LeavesWeightsThatWouldOverflow) {
  for (const auto& [weight, scale] : {std::pair(1e30, 1e10), std::pair(1e10, 1e30)}) {
    Net net;
    const Value product = matmul(net.input({1, 2}), net.constant(tensor_of({2, 1}, {weight, weight})));
    expect_idle(fold_batch_norm, net.finish({product * product.scalar(scale)}));
  }
}

TEST(SinkViews, LetsAFunctionReachItsProducer) {
  Net net;
  const Value product = matmul(net.input({6, 4}), net.input({4, 6}));
  const Value heads = transpose(reshape(product, {6, 2, 3}), {1, 0, 2});
  expect_fires(whole_pipeline, net.finish({call("relu", {heads})}),
               {"matmul", "relu", "reshape", "transpose"});
  expect_fires(sink_views, net.finish({transpose(product, {1, 0}) + net.weights({6})}),
               {"matmul", "reshape", "transpose", "add", "transpose"});
  expect_idle(sink_views, net.finish({reshape(product, {4, 9}) + net.weights({9})}));
  expect_idle(sink_views, net.finish({transpose(product, {1, 0}) + net.input({6, 6})}));
}

TEST(SinkViews, TransposesMeetAndCancel) {
  Net net;
  const Value sum = transpose(net.input({2, 3, 4}), {2, 0, 1}) + transpose(net.input({2, 3, 4}), {2, 0, 1});
  expect_fires(whole_pipeline, net.finish({transpose(call("relu", {sum}), {1, 2, 0})}), {"add", "relu"});
}

TEST(FoldTransposesIntoMatmuls, SetsTheFlags) {
  Net net;
  const Value x = net.input({2, 4, 4});
  const Graph graph = expect_fires(
      fold_transposes_into_matmuls,
      net.finish({matmul(transpose(x, {0, 2, 1}), transpose(x, {0, 2, 1}), false, true)}), {"matmul"});
  EXPECT_EQ(*graph.nodes.back().as<op::MatMul>(), (op::MatMul{true, false}));
  expect_idle(fold_transposes_into_matmuls,
              net.finish({matmul(transpose(x, {0, 1, 2}), transpose(net.input({4, 2, 4}), {1, 0, 2}))}));
}

TEST(FoldPads, FoldsOnlyWhatTheWindowPadsWith) {
  Net net;
  const Value x = net.input({1, 2, 6});
  const auto padded = [&](double value, int64_t channels = 0) {
    return add_node(op::Pad{{0, channels, 1}, {0, 0, 2}, {}, real(value)}, {x});
  };
  const auto pool = [](const Value& data, op::PoolKind kind, int64_t pad) {
    return add_node(op::Pool{kind, {3}, window(1, 2, pad)}, {data});
  };
  expect_fires(fold_pads, net.finish({conv(padded(0), net.weights({3, 2, 3}), 2, 1)}), {"conv"});
  expect_fires(fold_pads, net.finish({pool(padded(0), op::PoolKind::average, 0)}), {"pool"});
  expect_fires(fold_pads, net.finish({pool(padded(-HUGE_VAL), op::PoolKind::max, 0)}), {"pool"});
  expect_idle(fold_pads,
              net.finish({conv(padded(1), net.weights({3, 2, 3})), conv(padded(0, 1), net.weights({3, 3, 3})),
                          pool(padded(0), op::PoolKind::max, 0), pool(padded(0), op::PoolKind::average, 1)}));
}

TEST(FoldBatchNorm, ScalesTheWeightsAndShiftsTheBias) {
  Net net;
  const auto channels = [&] { return net.weights({4, 1, 1}); };
  const Value convolved = conv(net.input({1, 3, 5, 5}), net.weights({4, 3, 3, 3}));
  expect_fires(whole_pipeline, net.finish({(convolved + channels()) * channels() - channels()}),
               {"conv", "add"});
  const Value product = matmul(net.input({4, 4}), net.weights({4, 4}), false, true);
  expect_fires(whole_pipeline,
               net.finish({net.weights({4}) * (product + net.weights({4, 4})) + net.weights({4})}),
               {"matmul", "add"});
  expect_idle(fold_batch_norm, net.finish({product * net.weights({4, 1})}));
  expect_idle(fold_batch_norm, net.finish({product * net.weights({4}), product}));
  expect_idle(fold_batch_norm, net.finish({product * product.scalar(HUGE_VAL)}));
  expect_idle(fold_batch_norm, net.finish({net.weights({4}) / product}));
}

TEST(RecognizeLayerNorm, NeedsBothMeansOverTheLastAxes) {
  Net net;
  const Value x = net.input({4, 4});
  const auto written_out = [&](int64_t first, int64_t second) {
    const Value centred = x - mean(x, {first});
    return net.finish({centred / call("sqrt", {mean(call("square", {centred}), {second}) + x.scalar(1e-3)})});
  };
  expect_fires(recognize_layer_norm, written_out(1, 1), {"layer_norm"});
  expect_idle(recognize_layer_norm, written_out(0, 0));
  expect_idle(recognize_layer_norm, written_out(1, 0));
}

TEST(RecognizeActivations, KnowsEachGrouping) {
  Net net;
  const Value x = net.input({40}) * net.input({40});
  const auto gate = [&](double divisor) { return call("erf", {x / x.scalar(divisor)}) + x.scalar(1); };
  const Value half = x.scalar(0.5);
  for (const Value& gelu : {x * gate(std::numbers::sqrt2) * half, (x * half) * gate(std::numbers::sqrt2),
                            x * (half * gate(std::numbers::sqrt2))}) {
    expect_fires(recognize_activations, net.finish({gelu}), {"mul", "gelu"});
  }
  const Value inner = x.scalar(0.7978845608) * (x + x.scalar(0.044715) * call("pow", {x, x.scalar(3)}));
  expect_fires(whole_pipeline, net.finish({half * x * (x.scalar(1) + call("tanh", {inner}))}),
               {"mul", "gelu_tanh"});
  expect_fires(recognize_activations, net.finish({call("sigmoid", {x}) * x}), {"mul", "silu"});
  expect_idle(recognize_activations, net.finish({x * gate(1.41) * half, x * gate(std::numbers::sqrt2),
                                                 x * call("sigmoid", {x * half})}));
}

TEST(InlineScalars, KeepsTheResultsShape) {
  Net net;
  const Value x = net.input({5});
  EXPECT_EQ(expect_fires(inline_scalars, net.finish({x.scalar(3) - x}), {"sub"}).nodes.size(), 2);
  expect_idle(inline_scalars, net.finish({x + net.weights({1, 1}), x + net.weights({5})}));
}

}  // namespace
}  // namespace hone::test
