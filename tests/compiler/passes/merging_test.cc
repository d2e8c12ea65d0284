// The passes that join or reorder whole operators.
#include "tests/compiler/passes/expect_pass.h"

namespace hone::test {
namespace {

TEST(PoolBeforeRelu, OnlyForAMaximumThatAlwaysMeetsData) {
  Net net;
  const Value relu = call("relu", {net.input({1, 2, 7})});
  const auto pool = [&](op::PoolKind kind, int64_t pad) {
    return add_node(op::Pool{kind, {2}, window(1, 2, pad)}, {relu});
  };
  expect_fires(pool_before_relu, net.finish({pool(op::PoolKind::max, 1)}), {"pool", "relu"});
  expect_idle(pool_before_relu, net.finish({pool(op::PoolKind::max, 2)}));
  expect_idle(pool_before_relu, net.finish({pool(op::PoolKind::average, 0)}));
  expect_idle(pool_before_relu, net.finish({pool(op::PoolKind::max, 0), relu}));
}

TEST(MeanToPool, OnlyOverAllFixedSpatialAxes) {
  Net net;
  const Value x = net.input({2, 3, 4, 5});
  expect_fires(mean_to_pool, net.finish({mean(x, {2, 3})}), {"pool"});
  expect_idle(mean_to_pool, net.finish({mean(x, {3}), mean(x, {1, 2}), reduce(x, Reduction::sum, {2, 3}),
                                        mean(net.input({1, 3, net.dim(1, 4), 5}), {2, 3})}));
}

TEST(SplitGroupNorms, OnlyForDataThatLiesChannelsLast) {
  Net net;
  const Value planes = net.input({2, 6, 3, net.dim(1, 5)});
  const auto normed = [&](const Value& x, int64_t groups) {
    const Value rows = reshape(x, {2, groups, 18 / groups * x.extent(3)});
    return net.finish({reshape(add_node(op::LayerNorm{2, 1e-5}, {rows}), x.shape())});
  };
  for (const int64_t groups : {1, 3, 6}) {
    Graph graph = normed(conv(planes, net.weights({6, 6, 1, 1})), groups);
    const Graph before = graph;
    ASSERT_TRUE(split_group_norms(graph));
    remove_dead_nodes(graph);
    EXPECT_THAT(operations_of(graph), testing::Not(testing::Contains("layer_norm")));
    const std::vector<Tensor> inputs = random_inputs(before, {4});
    EXPECT_TRUE(are_close(evaluate(graph, inputs, {{4}}), evaluate(before, inputs, {{4}})));
  }
  expect_idle(split_group_norms, normed(planes, 3));
  // These groups part the rows of a channel.
  expect_idle(split_group_norms, normed(conv(planes, net.weights({6, 6, 1, 1})), 9));
}

TEST(SimplifyConcats, FlattensAndUndoesSlices) {
  Net net;
  const Value x = net.input({4, 6});
  const Value y = net.input({4, 6});
  expect_fires(simplify_concats, net.finish({concat({concat({x, y}, 1), x}, 1)}), {"concat"});
  expect_fires(whole_pipeline,
               net.finish({call("relu", {concat({slice(x, 1, 0, 2), slice(x, 1, 2, 4)}, 1)})}), {"relu"});
  expect_fires(simplify_concats, net.finish({slice(concat({x, y}, 1), 1, 7, 2, 3)}), {"slice"});
  expect_idle(simplify_concats, net.finish({concat({concat({x, y}, 0), concat({y, x}, 0)}, 1),
                                            concat({slice(x, 1, 2, 4), slice(x, 1, 0, 2)}, 1),
                                            concat({slice(x, 1, 0, 2), slice(y, 1, 2, 4)}, 1),
                                            slice(concat({x, y}, 1), 1, 5, 2)}));
}

TEST(SimplifySplats, OnlyOfOneRepeatedValue) {
  Net net;
  const Expr n = net.dim(1, 4);
  expect_fires(simplify_splats,
               net.finish({slice(add_node(op::Broadcast{{9, 9}}, {net.weights({})}), 1, 2, n)}),
               {"broadcast"});
  expect_fires(simplify_splats, net.finish({slice(net.constant(tensor_of({4}, {3, 3, 3, 3})), 0, 0, n)}),
               {"broadcast"});
  expect_idle(simplify_splats,
              net.finish({slice(net.constant(tensor_of({4}, {3, 3, 3, 2})), 0, 0, n),
                          slice(add_node(op::Broadcast{{9, 9}}, {net.weights({9})}), 1, 2, 3)}));
}

TEST(RemoveRedundantCasts, OnlyWhereTheFirstLosesNothing) {
  Net net;
  const Value x = net.input({5});
  const Value whole = net.input({5}, DType::int32);
  expect_fires(remove_redundant_casts,
               net.finish({call("neg", {cast(cast(x, DType::float64), DType::float32)})}), {"neg"});
  expect_fires(remove_redundant_casts, net.finish({cast(cast(whole, DType::int64), DType::float32)}),
               {"cast"});
  expect_idle(remove_redundant_casts, net.finish({cast(cast(x, DType::float16), DType::float32),
                                                  cast(cast(x, DType::int64), DType::float32),
                                                  cast(cast(whole, DType::float32), DType::int32),
                                                  cast(cast(whole, DType::uint64), DType::float64),
                                                  cast(cast(whole, DType::float64), DType::int8)}));
}

TEST(MergeSiblingMatmuls, JoinsWeightsAndBiases) {
  Net net;
  const Value x = net.input({2, net.dim(1, 3), 4});
  const auto layer = [&](int64_t columns) {
    return matmul(x, net.weights({4, columns})) + net.weights({columns});
  };
  expect_fires(whole_pipeline, net.finish({layer(5), layer(3), layer(5)}),
               {"matmul", "add", "slice", "slice", "slice"});
  expect_fires(whole_pipeline, net.finish({layer(5), matmul(x, net.weights({4, 2}))}),
               {"matmul", "slice", "add", "slice"});
  expect_idle(merge_sibling_matmuls, net.finish({layer(5), matmul(x, net.input({4, 2})),
                                                 matmul(x, net.weights({4, 4}), false, true)}));
}

}  // namespace
}  // namespace hone::test
