#include "compiler/tasks/regions.h"

#include <gmock/gmock.h>

#include "compiler/eval/interpreter.h"
#include "compiler/passes/passes.h"
#include "compiler/tasks/sizes.h"
#include "tests/kit/compiled.h"
#include "tests/kit/net.h"

namespace hone::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Those that are offered beside the parts themselves, in all regions.
std::vector<std::string> offers_in(const Graph& graph, const std::string& target = "x86-64-v3") {
  std::vector<std::string> names;
  const Regions regions(partition(graph, parse_target(target)));
  for (const Region& region : regions.all()) {
    for (const Alternative& offered : std::span(region.alternatives).subspan(region.readers.size() + 1))
      names.push_back(offered.name);
  }
  return names;
}

Value feed_forward(Net& net, const Value& x, int64_t hidden = 128) {
  const int64_t width = x.extent(1)->integer;
  return matmul(call("relu", {matmul(x, net.weights({width, hidden}))}), net.weights({hidden, width}));
}

TEST(Regions, OfferWhatDefinitionsAllowAndSizesCouldRepay) {
  const auto offers = [](int64_t rows, int64_t width, const std::string& target = "x86-64-v3") {
    Net net;
    return offers_in(net.finish({feed_forward(net, net.input({rows, width}))}), target);
  };
  EXPECT_THAT(offers(128, 8), ElementsAre("fused(1,2)"));
  EXPECT_THAT(offers(16, 8), IsEmpty());
  EXPECT_THAT(offers(128, 1024), IsEmpty());
  EXPECT_THAT(offers(128, 8, "cuda-sm80"), IsEmpty());

  // A softmax down the columns needs every row.
  for (const int64_t axis : {0, 1}) {
    Net net;
    const Value product = matmul(net.input({128, 8}), net.weights({8, 128}));
    EXPECT_EQ(offers_in(net.finish({add_node(op::Softmax{axis}, {product})})).size(), axis);
  }
}

TEST(Regions, EndWhereAResultHasTwoReadersAndEqualOnesAreOne) {
  Net net;
  Value x = net.input({128, 8});
  for (int layer = 0; layer < 3; ++layer) x = feed_forward(net, x) + x;
  const Regions regions(partition(net.finish({x}), parse_target("x86-64-v3")));
  ASSERT_EQ(regions.all().size(), 1);
  const Region& region = regions.all()[0];
  EXPECT_EQ(region.count, 3);
  EXPECT_EQ(region.shape, "matmul 128x8x128, matmul 128x128x8");
  EXPECT_EQ(regions.resolve({}).steps.size(), 6);
  EXPECT_EQ(regions.resolve({{region.key, "fused(1,2)"}}).steps.size(), 3);
}

TEST(Regions, AMatmulChoosesHowItsOperandIsWritten) {
  Net net;
  const Value keys = matmul(net.input({6, 8}), net.weights({8, 4}));
  const Regions regions(
      partition(net.finish({matmul(net.input({5, 4}), keys, false, true)}), parse_target("host")));
  EXPECT_EQ(describe_layout(regions.resolve({}).tasks.at(1)), "NT");
  EXPECT_EQ(describe_layout(regions.resolve({{regions.all().at(0).key, "swapped(1,2)"}}).tasks.at(1)), "NN");
}

TEST(Regions, AnImageMayStayPlanarOrBeConverted) {
  const auto kinds_under = [](int64_t groups, const std::string& cover) {
    Net net;
    const Value y = conv(net.input({1, 16, 32, 32}), net.weights({16, 16 / groups, 3, 3}), 1, 1, groups);
    const Regions regions(partition(net.finish({y}), parse_target("x86-64-v3")));
    std::vector<std::string> kinds;
    for (const Task& task : regions.resolve({{regions.all().at(0).key, cover}}).tasks)
      kinds.push_back(to_string(task.kind));
    return kinds;
  };
  EXPECT_THAT(kinds_under(16, "apart(1)"), ElementsAre("depthwise"));
  EXPECT_THAT(kinds_under(16, "channels_last(1)"), ElementsAre("copy", "depthwise", "copy"));
  EXPECT_THAT(kinds_under(1, "apart(1) apart(2) apart(3)"), ElementsAre("copy", "conv", "copy"));
  EXPECT_THAT(kinds_under(1, "planar(1,2) apart(3)"), ElementsAre("conv", "copy"));
}

TEST(Regions, ADepthwiseConvolutionOfManyChannelsMayTakeThemInBlocks) {
  const auto graph = [](int64_t channels) {
    Net net;
    const Value x =
        conv(transpose(net.input({1, 16, 16, 8}), {0, 3, 1, 2}), net.weights({channels, 8, 1, 1}));
    const Value y =
        conv(conv(x, net.weights({channels, 1, 3, 3}), 1, 1, channels), net.weights({8, channels, 1, 1}));
    return net.finish({transpose(y, {0, 2, 3, 1})});
  };
  EXPECT_THAT(offers_in(graph(64)), testing::IsSupersetOf({"blocked(1,2)", "blocked(1,2,3)"}));
  EXPECT_THAT(offers_in(graph(68)), Not(Contains(testing::StartsWith("blocked"))));

  const Machine machine{parse_target("x86-64-v3")};
  const Compilation compilation(partition(graph(64), machine.target), machine);
  const Plan plan{.covers = {{compilation.regions().at(0).key, "blocked(1,2,3)"}}};
  std::vector<std::string> layouts;
  for (const TaskUse& use : task_uses(compilation.regions(), plan.covers))
    layouts.push_back(compilation.task(use.task).layout);
  const std::string key = task_uses(compilation.regions(), plan.covers).at(0).task;
  EXPECT_THAT(compilation.list({}, Listing::loops, key.substr(0, 12)), testing::StartsWith("# " + key));
  EXPECT_THAT(layouts, ElementsAre("8c", "8c", "0,2,3,1"));
  EXPECT_THAT(compilation.list(plan, Listing::llvm_ir, ""), Not(testing::ContainsRegex("gather|scatter")));
}

TEST(Regions, EveryFusionOfAConvolutionThatIsPaddedOnlyAboveBuilds) {
  for (const int64_t taps_across : {1, 3}) {
    Net net;
    const Value x = transpose(net.input({1, 64, 66, 64}), {0, 3, 1, 2});
    const op::Conv causal{{{1, 1}, {1, 1}, {1, 0}, {0, 0}}};
    const Value y = add_node(causal, {x, net.weights({32, 64, 2, taps_across})});
    const Machine machine{parse_target("x86-64-v3")};
    const Graph graph = net.finish({add_node(op::Pool{op::PoolKind::max, {2, 2}, window(2, 2, 0)}, {y})});
    const Compilation compilation(partition(graph, machine.target), machine);
    for (const TaskSummary& task : compilation.all_tasks()) {
      for (const char* algorithm : {"direct", "paired"})
        EXPECT_NO_THROW(
            compilation.build_candidate(task.key, task.space.adapt({{"1.algorithm", algorithm}})));
    }
  }
}

TEST(Regions, RowTilesThatOverlapTakeThePlainSum) {
  for (const int64_t rows : {132, 131}) {
    Net net;
    const Machine machine{parse_target("x86-64-v3"), 2};
    const Graph graph = net.finish({feed_forward(net, net.input({rows, 128}))});
    const TaskSummary fused = Compilation(partition(graph, machine.target), machine).all_tasks().back();
    const std::string taken = to_json(fused.space.adapt({{"band", 66}, {"2.algorithm", "strassen"}}));
    EXPECT_THAT(taken, testing::HasSubstr("\"band\":66"));
    EXPECT_EQ(taken.find("strassen") != std::string::npos, rows == 132);
  }
}

TEST(Regions, EachSizeOfAConvolutionMayTakeThePlainSum) {
  Net net;
  const Value x = transpose(net.input({net.dim(1, 4), 32, 32, 32}), {0, 3, 1, 2});
  const op::Conv strided{{{2, 1}, {1, 1}, {1, 1}, {1, 1}}};
  const Machine machine{parse_target("x86-64-v3")};
  const Graph graph = net.finish({add_node(strided, {x, net.weights({16, 32, 3, 3})})});
  const TaskSummary task = Compilation(partition(graph, machine.target), machine).tasks().at(0);
  EXPECT_THAT(task.shape, testing::HasSubstr(" /2,1"));
  EXPECT_THAT(to_json(task.default_schedule), testing::HasSubstr("winograd"));
  EXPECT_THAT(to_json(task.space.knobs()), testing::HasSubstr("direct"));
}

TEST(Regions, EachSizeRunsItsOwnCover) {
  Net net;
  const Graph graph = net.finish({feed_forward(net, net.input({net.dim(0, 256), 8}))});
  const Machine machine = runnable_machine();
  const Program program = tune_at(partition(graph, machine.target), {{4}, {16}, {256}});
  const Regions regions(program);
  ASSERT_EQ(regions.all().size(), 3);
  const Plan plan{.covers = {{regions.all()[2].key, "fused(1,2)"}}};
  const Program resolved = regions.resolve(plan.covers);
  const RunningLibrary library(program, machine, plan);
  // Sizes meet at the geometric means of their work.
  for (const auto& [rows, expected] :
       std::map<int64_t, std::vector<std::string>>{{0, {" at d0=4", " at d0=4"}},
                                                   {7, {" at d0=4", " at d0=4"}},
                                                   {9, {" at d0=16", " at d0=16"}},
                                                   {63, {" at d0=16", " at d0=16"}},
                                                   {65, {" at d0=256"}},
                                                   {256, {" at d0=256"}}}) {
    std::vector<std::string> running;
    for (const Step& step : resolved.steps) {
      if (runs_at(step, {rows})) running.push_back(describe_size(resolved.tasks[step.task]));
    }
    EXPECT_EQ(running, expected) << rows;
    const std::vector<Tensor> inputs = random_inputs(graph, {rows});
    EXPECT_TRUE(are_close(library.run(inputs, {rows}), evaluate(graph, inputs, {{rows}}), 1e-4)) << rows;
  }
}

TEST(Regions, TheRunnerTimesEachStepThatRunsInTheWorkload) {
  Net net;
  const Machine machine = runnable_machine();
  const Graph graph = net.finish({feed_forward(net, net.input({net.dim(1, 256), 8}))});
  const Compilation compilation(tune_at(partition(graph, machine.target), {{4}, {256}}), machine);
  const TemporaryFolder folder;
  compilation.write_shared_library({}, {"net"}, folder.path() / "libnet.so");
  const std::vector<std::string> steps = compilation.workload_steps({});
  ASSERT_EQ(std::ranges::count(steps, ""), 2);
  runner::Request request{compilation.build_model_workload(), 1};
  request.entries.emplace_back(runner::Library{folder.path() / "libnet.so", "net", 4});
  const LocalRunner::Answer answer =
      LocalRunner(runner_program(), {.folder = folder.path()}).measure(request);
  ASSERT_TRUE(std::holds_alternative<runner::Results>(answer)) << std::get<runner::Refusal>(answer).reason;
  const Verdict& verdict = std::get<runner::Results>(answer).verdicts.at(0);
  ASSERT_EQ(verdict.step_costs.size(), steps.size());
  for (size_t step = 0; step < steps.size(); ++step)
    EXPECT_EQ(verdict.step_costs[step] > 0, !steps[step].empty());
}

TEST(Regions, AConvolutionOfRawFeaturesKeepsItsPlainSumInEveryLayout) {
  Net net;
  Tensor weights(DType::float32, {8, 8, 3, 3});
  for (int64_t i = 0; i < weights.size(); ++i) weights.set_real(i, i / 9 % 8 == 0 ? 1e-4 : 1);
  const Value x = net.input({1, 8, 64, 64});
  const Value raw = conv(x, net.constant(weights), 1, 1);
  for (const Value& y : {raw, concat({raw, conv(x, net.weights({8, 8, 1, 1}))}, 1)}) {
    Graph graph = net.finish({y});
    remove_dead_nodes(graph);
    int64_t seen = 0;
    const Regions regions(partition(graph, parse_target("x86-64-v3")));
    for (const Task& task : regions.tasks()) {
      if (!std::holds_alternative<op::Conv>(task.anchor) || !task.inputs[1].type.shape[2].is(3)) continue;
      ++seen;
      EXPECT_TRUE(task.plain_sums) << describe_layout(task);
    }
    EXPECT_GE(seen, 1);
  }
}

}  // namespace
}  // namespace hone::test
