#include <future>

#include "compiler/eval/interpreter.h"
#include "compiler/library/arena.h"
#include "tests/kit/compiled.h"
#include "tests/kit/errors.h"
#include "tests/kit/net.h"

namespace hone::test {
namespace {

Graph chain(int layers) {
  Net net;
  const Value first = matmul(net.input({64, 64}), net.weights({64, 64}));
  Value x = first;
  for (int layer = 0; layer < layers; ++layer)
    x = add_node(op::LayerNorm{1, 1e-3}, {matmul(x, net.weights({64, 64}))});
  return net.finish({x + first});
}

TEST(Library, BuffersAreReusedOnceDead) {
  const Graph graph = chain(6);
  EXPECT_EQ(plan_arena(partition(graph, parse_target("host"))).bytes, 3 * 64 * 64 * 4);
  const std::vector<Tensor> inputs = random_inputs(graph);
  EXPECT_TRUE(are_close(Compiled(graph).run(inputs), evaluate(graph, inputs), 1e-4));
}

TEST(Library, SessionsRunAtOnceAndAnyNumberOfThreadsGivesTheSameBits) {
  const Graph graph = chain(3);
  Compiled compiled(graph);
  const std::vector<Tensor> inputs = random_inputs(graph);
  const std::vector<Tensor> expected = compiled.run(inputs);
  std::vector<std::future<std::vector<Tensor>>> runs;
  for (const int threads : {1, 2, 3, 7})
    runs.push_back(
        std::async(std::launch::async, [&, threads] { return compiled.run(inputs, {}, threads); }));
  for (auto& run : runs) EXPECT_TRUE(are_close(run.get(), expected, 0));
}

TEST(Library, AnIndexOutOfRangeIsAStatus) {
  Net net;
  Compiled compiled(
      net.finish({add_node(op::Gather{0}, {net.weights({10, 20}), net.input({2}, DType::int64)})}));
  const auto run = [&](double index) { compiled.run({tensor_of({2}, {0, index}, DType::int64)}); };
  EXPECT_NO_THROW(run(-10));
  for (const double index : {10.0, -11.0, 4e18, -9e18})
    EXPECT_THAT([&] { run(index); }, is_refused("an index is out of range"));
}

TEST(Library, ADimensionOutOfRangeIsAStatus) {
  Net net;
  Compiled compiled(net.finish({call("relu", {net.input({net.dim(2, 4)})})}));
  for (const int64_t size : {1, 5})
    EXPECT_THAT([&] { compiled.run({Tensor(DType::float32, {size})}, {size}); },
                is_refused("a dimension is outside"));
}

TEST(Library, AScheduleOutsideTheSpaceIsNeverCompiled) {
  const Compiled compiled(chain(0));
  const TaskSummary& task = compiled.compilation().tasks()[0];
  Schedule schedule = task.default_schedule;
  schedule.values["tile"] = TileShape{1000, 1000};
  EXPECT_THAT([&] { compiled.compilation().build_candidate(task.key, schedule); },
              is_refused("outside the space"));
}

}  // namespace
}  // namespace hone::test
