#include <gmock/gmock.h>

#include "compiler/eval/interpreter.h"
#include "compiler/passes/passes.h"
#include "compiler/tasks/regions.h"
#include "tests/kit/compiled.h"
#include "tests/kit/net.h"

namespace hone::test {
namespace {

using testing::ElementsAre;

// Also checks that the kernels compute the graph.
std::vector<std::string> kernels_of(const Graph& graph) {
  const std::vector<Tensor> inputs = random_inputs(graph);
  EXPECT_TRUE(are_close(Compiled(graph).run(inputs), evaluate(graph, inputs)));
  const Program program = Regions(partition(graph, parse_target("host"))).resolve({});
  std::vector<std::string> kinds;
  for (const Step& step : program.steps) {
    const Task& task = program.tasks[step.task];
    kinds.push_back(to_string(task.kind) + (task.kind == Kind::matmul ? " " + describe_layout(task) : ""));
  }
  return kinds;
}

TEST(Partition, BiasResidualAndActivationJoinTheirConvolution) {
  Net net;
  const Value first = conv(net.input({1, 3, 8, 8}), net.weights({16, 3, 1, 1}));
  const Value second =
      call("relu", {conv(first, net.weights({16, 16, 3, 3}), 1, 1) + net.weights({16, 1, 1}) + first});
  EXPECT_THAT(kernels_of(net.finish({mean(second, {2, 3})})), ElementsAre("conv", "conv", "reduce"));
}

TEST(Partition, AValueThatIsAlsoAnOutputEndsItsKernel) {
  Net net;
  const Value product = matmul(net.input({4, 4}), net.weights({4, 4}));
  EXPECT_THAT(kernels_of(net.finish({product, call("relu", {product})})),
              ElementsAre("matmul NN", "elementwise"));
}

TEST(Partition, AttentionNeedsNoCopies) {
  Net net;
  const auto heads = [&](const std::vector<int64_t>& order) {
    return transpose(reshape(net.input({1, 7, 24}), {1, 7, 3, 8}), order);
  };
  const Value queries = heads({0, 2, 1, 3});
  const Value scores = add_node(op::Softmax{3}, {matmul(queries, heads({0, 2, 3, 1}))});
  const Value merged = reshape(transpose(matmul(scores, heads({0, 2, 1, 3})), {0, 2, 1, 3}), {1, 7, 24});
  EXPECT_THAT(kernels_of(net.finish({merged})), ElementsAre("attention"));
  EXPECT_THAT(kernels_of(net.finish({merged, scores})), ElementsAre("matmul NT", "softmax", "matmul NN"));
}

TEST(Partition, ALargeDepthwiseBlockIsOneKernel) {
  for (const int64_t side : {8, 64}) {
    Net net;
    const Value x = transpose(net.input({1, side, side, 2}), {0, 3, 1, 2});
    const Value wide = conv(conv(x, net.weights({32, 2, 1, 1})), net.weights({32, 1, 3, 3}), 1, 1, 32);
    const std::vector<std::string> kernels = kernels_of(net.finish({conv(wide, net.weights({1, 32, 1, 1}))}));
    EXPECT_EQ(kernels, (side == 8 ? std::vector<std::string>{"conv", "depthwise", "conv"}
                                  : std::vector<std::string>{"depthwise"}));
  }
}

TEST(Partition, AMaxPoolJoinsTheConvolutionsAroundIt) {
  for (const op::PoolKind kind : {op::PoolKind::max, op::PoolKind::average}) {
    Net net;
    const Value x = conv(net.input({1, 1, 64, 64}), net.weights({32, 1, 3, 3}), 1, 1);
    const Value pooled = add_node(op::Pool{kind, {2, 2}, window(2, 2, 0)}, {x});
    EXPECT_EQ(kernels_of(net.finish({conv(pooled, net.weights({1, 32, 1, 1}))})).size(),
              kind == op::PoolKind::max ? 1 : 3);
  }
}

TEST(Partition, ANormOfManyRowsJoinsItsMatmul) {
  for (const int64_t rows : {8, 2048}) {
    Net net;
    const Value normed = add_node(op::LayerNorm{1, 1e-2}, {net.input({rows, 64})});
    EXPECT_EQ(kernels_of(net.finish({matmul(normed, net.weights({64, 2}))})).size(), rows == 8 ? 2 : 1);
  }
}

TEST(Partition, ADepthwiseConvolutionOfPlanesNeedsNoCopy) {
  Net net;
  const Value y = conv(net.input({2, 9, 5, 70}), net.weights({9, 1, 3, 3}), 1, 1, 9);
  EXPECT_THAT(kernels_of(net.finish({call("relu", {y + net.weights({9, 1, 1})})})), ElementsAre("depthwise"));
}

TEST(Partition, BranchesWriteIntoTheirConcat) {
  Net net;
  const Value x = net.input({2, 3, 4, 4});
  const Value first = conv(x, net.weights({5, 3, 1, 1}));
  const Value joined = concat({first, conv(x, net.weights({9, 3, 1, 1}))}, 1);
  const auto kernels_after = [&](const Value& value, std::vector<Value> others = {}) {
    others.push_back(conv(value, net.weights({1, 14, 1, 1})));
    Graph graph = net.finish(others);
    remove_dead_nodes(graph);
    return kernels_of(graph);
  };
  EXPECT_THAT(kernels_after(joined), ElementsAre("conv", "conv", "conv"));
  EXPECT_THAT(kernels_after(call("relu", {joined})), testing::Contains("concat"));
  // A branch that is also an output is read from its place there.
  EXPECT_THAT(kernels_after(joined, {first}), testing::Not(testing::Contains("concat")));
}

TEST(Partition, InputsConstantsAndRepeatsMayBeOutputs) {
  Net net;
  const Value x = net.input({5});
  const Value y = call("relu", {x});
  EXPECT_THAT(kernels_of(net.finish({x, net.weights({3}), y, y})),
              ElementsAre("elementwise", "copy", "copy", "copy"));
}

TEST(Partition, EqualKernelsAreOneTaskAndOthersAreNot) {
  Net net;
  Value x = net.input({4, 8});
  for (const char* function : {"relu", "relu", "tanh"}) x = call(function, {matmul(x, net.weights({8, 8}))});
  const Program program = partition(
      net.finish({matmul(x, net.input({8, 8})), matmul(x, net.weights({8, 8}))}), parse_target("host"));
  EXPECT_EQ(program.steps.size(), 5);
  EXPECT_EQ(program.tasks.size(), 4);
}

}  // namespace
}  // namespace hone::test
