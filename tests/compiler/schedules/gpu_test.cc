// What the emulator can say of a GPU's kernels beyond their values.
#include <gmock/gmock.h>

#include "compiler/eval/interpreter.h"
#include "compiler/library/ptxas.h"
#include "compiler/library/trial_objects.h"
#include "compiler/passes/pipeline.h"
#include "gpu_emulator/driver.h"
#include "tests/compiler/schedules/cases.h"
#include "tests/kit/compiled.h"
#include "tests/kit/net.h"

namespace hone::test {
namespace {

using op::Arithmetic;
using testing::HasSubstr;

const Machine& gpu() {
  static const Machine kGpu = runnable_machine("cuda-sm80", 4);
  return kGpu;
}

Graph product(Arithmetic arithmetic, bool turn_a = false, bool turn_b = false, int64_t side = 128) {
  Net net;
  if (arithmetic != Arithmetic::widened)
    return net.finish({add_node(op::MatMul{turn_a, turn_b, arithmetic},
                                {net.input({side, side}), net.input({side, side})})});
  return net.finish(
      {add_node(op::MatMul{false, false, arithmetic},
                {net.input({side, side}, DType::uint8), net.weights({side, side}, DType::int8)})});
}

Graph of_one_input(const Shape& shape, const std::function<Value(Net&, const Value&)>& body) {
  Net net;
  return net.finish({body(net, net.input(shape))});
}

Graph softmax_of_long_rows() {
  return of_one_input({3, 2048}, [](Net&, const Value& x) { return add_node(op::Softmax{1}, {x}); });
}

Graph attention() {
  Net net;
  const Value x = net.input({1, 1, 100, 16});
  return optimize(net.finish({matmul(add_node(op::Softmax{3}, {matmul(x, x, false, true)}), x)}), true);
}

Graph transposition() {
  return of_one_input({96, 64}, [](Net&, const Value& x) { return transpose(x, {1, 0}); });
}

Schedule with(const TaskSummary& task, const Schedule& changes) { return task.space.adapt(changes); }

ptx::Counts counts_of(const Graph& graph, const Schedule& changes = {}, double tolerance = 1e-4) {
  Compiled compiled(graph, gpu());
  Plan plan;
  for (const TaskSummary& task : compiled.compilation().tasks())
    plan.schedules[task.key] = {with(task, changes), "tuned"};
  compiled.load(plan);
  const std::vector<Tensor> inputs = random_inputs(graph);
  const ptx::Counts before = ptx::counts();
  EXPECT_TRUE(are_close(compiled.run(inputs), evaluate(graph, inputs), tolerance));
  const ptx::Counts& after = ptx::counts();
  return {after.instructions - before.instructions, after.bank_conflicts - before.bank_conflicts,
          after.requested_bytes - before.requested_bytes, after.moved_bytes - before.moved_bytes};
}

// Gives whether there were so many.
bool remove_action(std::vector<loop::Statement>& block, loop::Action action, int& skipped) {
  for (auto statement = block.begin(); statement != block.end(); ++statement) {
    if (statement->action == action && skipped-- == 0) {
      block.erase(statement);
      return true;
    }
    if (remove_action(statement->body, action, skipped)) return true;
  }
  return false;
}

Verdict verdict_without(const Graph& graph, loop::Action action, int skipped) {
  const Program program = partition(graph, gpu().target);
  const Task& task = program.tasks.at(0);
  Kernel kernel = lower(task, gpu(), default_schedule(task, gpu()));
  runner::Request request{make_task_workload(program, task, gpu().target)};
  const runner::Candidate right{make_candidate(kernel, gpu().target)};
  EXPECT_TRUE(remove_action(kernel.phases[0].body, action, skipped));
  request.entries = {runner::Candidate{make_candidate(kernel, gpu().target)}, right};
  const std::vector<Verdict> verdicts =
      std::get<runner::Results>(runner_for(gpu().target).measure(request)).verdicts;
  EXPECT_EQ(verdicts[1].status, TrialStatus::ok) << verdicts[1].detail;
  return verdicts[0];
}

TEST(Gpu, EachBarrierIsNeeded) {
  const std::vector<std::pair<Graph, int>> barriers{{product(Arithmetic::plain), 0},
                                                    {product(Arithmetic::float16), 0},
                                                    {softmax_of_long_rows(), 0},
                                                    {softmax_of_long_rows(), 1},
                                                    {transposition(), 0},
                                                    {attention(), 0},
                                                    {attention(), 1}};
  for (const auto& [graph, number] : barriers)
    EXPECT_NE(verdict_without(graph, loop::Action::barrier, number).status, TrialStatus::ok)
        << to_string(graph);
}

TEST(Gpu, ABertLayerIsSevenLaunches) {
  for (const char* name : {"cuda-sm80", "cuda-sm90"}) {
    const Target target = parse_target(name);
    const Machine machine{target, target.multiprocessors};
    for (const Arithmetic arithmetic : {Arithmetic::plain, Arithmetic::float16}) {
      Net net;
      const Program program = partition(
          with_tensor_cores(optimize(transformer_layer(128, net, 12, 64), true), arithmetic), target);
      size_t launches = 0;
      for (const Step& step : std::span(program.steps).subspan(1)) {
        const Task& task = program.tasks[step.task];
        launches += lower(task, machine, default_schedule(task, machine)).phases.size();
        if (arithmetic == Arithmetic::float16 && task.kind != Kind::layer_norm)
          EXPECT_EQ(task.inputs[0].type.dtype, DType::float16) << task.key;
      }
      EXPECT_EQ(launches, 7) << name;
    }
  }
}

TEST(Gpu, OnlyWhatProductsAndSumsReadIsNarrowed) {
  const auto is_narrowed = [](const std::function<Value(const Value&)>& other_use) {
    Net net;
    const Value x = call("exp", {net.input({8, 8})});
    const Graph graph =
        with_tensor_cores(net.finish({matmul(x, net.weights({8, 8})), other_use(x)}), Arithmetic::float16);
    return std::ranges::count(graph.nodes, DType::float16, [](const Node& node) { return node.type.dtype; }) >
           0;
  };
  EXPECT_TRUE(is_narrowed([](const Value& x) { return transpose(x, {1, 0}) + x; }));
  EXPECT_FALSE(is_narrowed([](const Value& x) { return transpose(x, {1, 0}); }));
  EXPECT_FALSE(is_narrowed([](const Value& x) { return call("floor", {x}); }));
  EXPECT_FALSE(is_narrowed([](const Value& x) { return x + x.scalar(-10000); }));

  Net net;
  const Value both = call("exp", {net.input({8, 16})});
  const Graph graph = with_tensor_cores(net.finish({matmul(slice(both, 1, 0, 8, 1), net.weights({8, 8})),
                                                    slice(both, 1, 8, 8, 1) + net.input({8, 8})}),
                                        Arithmetic::float16);
  EXPECT_EQ(std::ranges::count(graph.nodes, DType::float16, [](const Node& node) { return node.type.dtype; }),
            0);
}

TEST(Attention, AScoreThatIsSelectedAwayIsIgnoredWhateverItIs) {
  for (const int64_t queries : {1, 20}) {
    Net net;
    const Value q = net.input({1, 1, queries, 8});
    const Value scores = matmul(q, net.input({1, 1, 5, 8}), false, true);
    const Value kept = call("where", {net.input({5}, DType::boolean), scores, scores.scalar(-HUGE_VAL)});
    const Graph graph = net.finish({matmul(add_node(op::Softmax{3}, {kept}), net.input({1, 1, 5, 8}))});
    std::vector<Tensor> inputs = random_inputs(graph);
    inputs[1].set_real(0, NAN);
    for (int64_t key = 0; key < 5; ++key) inputs[2].set_real(key, key > 0 ? 1 : 0);
    const Graph fused = optimize(graph, true);
    ASSERT_THAT(to_string(fused), HasSubstr("attention"));
    EXPECT_TRUE(are_close(evaluate(fused, inputs), evaluate(graph, inputs), 1e-5));
    for (const Machine& machine : {gpu(), runnable_machine("x86-64-v3")})
      EXPECT_TRUE(are_close(Compiled(fused, machine).run(inputs), evaluate(graph, inputs), 1e-5))
          << machine.target.name;
  }
}

TEST(Gpu, HalvesAreStoredInWholeSectors) {
  Net net;
  const Value hidden = matmul(net.input({64, 32}), net.weights({32, 128}));
  const Graph graph =
      with_tensor_cores(net.finish({matmul(hidden, net.weights({128, 32}))}), Arithmetic::float16);
  const auto waste = [&](const char* epilogue) {
    const ptx::Counts counts = counts_of(graph, {{"epilogue", epilogue}, {"split_k", 1}}, 1e-3);
    EXPECT_EQ(counts.bank_conflicts, 0) << epilogue;
    return counts.moved_bytes - counts.requested_bytes;
  };
  EXPECT_EQ(waste("registers") - waste("shared"), 64 * 128 * 2);
}

TEST(Gpu, CopiesMustBeAwaited) {
  EXPECT_NE(verdict_without(product(Arithmetic::plain), loop::Action::await_copies, 0).status,
            TrialStatus::ok);
}

TEST(Gpu, ALongSumOfPositiveTermsPassesThoughTensorCoresTruncate) {
  Net net;
  const Value sum =
      add_node(op::MatMul{false, true, Arithmetic::tf32}, {net.input({2, 40000}), net.input({2, 40000})});
  const Compiled compiled(net.finish({call("reciprocal", {sum})}), gpu());
  const TaskSummary& task = compiled.compilation().tasks().at(0);
  const runner::Request request{.workload = compiled.compilation().build_workload(task.key),
                                .entries = {runner::Candidate{compiled.compilation().build_candidate(
                                    task.key, with(task, {{"split_k", 1}}))}}};
  const Verdict verdict = std::get<runner::Results>(runner_for(gpu().target).measure(request)).verdicts[0];
  EXPECT_EQ(verdict.status, TrialStatus::ok) << verdict.detail;
}

class GpuProducts : public testing::TestWithParam<Arithmetic> {};

TEST_P(GpuProducts, MeetInNoBank) {
  for (const int layout : {0, 1, 2, 3}) {
    const Graph graph = product(GetParam(), layout / 2 == 1, layout % 2 == 1, 64);
    for (const int64_t depth : {32, 64, 128}) {
      const Schedule changes{{"depth_bytes", depth},
                             {"warp_tile", TileShape{32, 32}},
                             {"warps", depth == 64 ? TileShape{1, 2} : TileShape{2, 2}},
                             {"instruction", layout < 2 ? "mma" : "dp4a"}};
      EXPECT_EQ(counts_of(graph, changes).bank_conflicts, 0) << layout << " " << depth;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, GpuProducts,
                         testing::Values(Arithmetic::plain, Arithmetic::tf32, Arithmetic::float16,
                                         Arithmetic::widened));

TEST(Gpu, MovementIsCoalesced) {
  const Graph pad = of_one_input(
      {4, 62, 254}, [](Net&, const Value& x) { return add_node(op::Pad{{0, 1, 1}, {0, 1, 1}}, {x}); });
  for (const Graph& graph : {pad, transposition(), softmax_of_long_rows(), product(Arithmetic::plain)}) {
    const ptx::Counts counts = counts_of(graph);
    EXPECT_EQ(counts.bank_conflicts, 0) << to_string(graph);
    // A padded row's 32 floats start off a sector, and so touch five.
    EXPECT_LE(counts.moved_bytes, counts.requested_bytes * 9 / 8) << to_string(graph);
  }
}

TEST(Gpu, KernelsUseTheInstructionsThatTheirArithmeticHas) {
  const std::map<Arithmetic, std::vector<std::string>> wanted{
      {Arithmetic::plain, {"cp.async", "fma.rn.f32", "ld.shared.v"}},
      {Arithmetic::tf32, {"cp.async", "m16n8k8.row.col.f32.tf32"}},
      {Arithmetic::float16, {"ldmatrix", ".trans", "m16n8k16.row.col.f32.f16"}},
      {Arithmetic::bfloat16, {"ldmatrix", "m16n8k16.row.col.f32.bf16"}},
      {Arithmetic::widened, {"m16n8k32.row.col.s32.u8.s8"}}};
  for (const auto& [arithmetic, words] : wanted) {
    const std::string ptx =
        Compiled(product(arithmetic), gpu()).compilation().list({}, Listing::assembly, "");
    for (const std::string& word : words) EXPECT_THAT(ptx, HasSubstr(word));
    EXPECT_EQ(assemble(ptx, gpu().target).value_or(Assembled{"", -1}).spilled_bytes, 0);
  }
  EXPECT_THAT(Compiled(product(Arithmetic::widened), runnable_machine("cuda-sm75"))
                  .compilation()
                  .list({}, Listing::assembly, ""),
              HasSubstr("dp4a"));
}

TEST(Gpu, WhatIsOverItsLimitsIsDropped) {
  const Compiled compiled(product(Arithmetic::plain, false, true, 1024), runnable_machine("cuda-sm86"));
  const Compilation& compilation = compiled.compilation();
  const TaskSummary& task = compilation.tasks()[0];
  const auto is_dropped = [&](const Schedule& changes) {
    return compilation.build_candidate(task.key, with(task, changes)).empty();
  };
  const Schedule too_large{
      {"warp_tile", TileShape{32, 64}}, {"warps", TileShape{4, 2}}, {"depth_bytes", 128}, {"stages", 4}};
  EXPECT_FALSE(is_dropped(
      {{"warp_tile", TileShape{32, 64}}, {"warps", TileShape{4, 2}}, {"depth_bytes", 32}, {"stages", 4}}));
  EXPECT_TRUE(is_dropped(too_large));
  EXPECT_TRUE(is_dropped({{"warp_tile", TileShape{64, 64}}, {"registers", 128}}));
  // Only ptxas knows this one.
  EXPECT_TRUE(is_dropped({{"warp_tile", TileShape{64, 64}},
                          {"warps", TileShape{1, 1}},
                          {"depth_bytes", 128},
                          {"registers", 168}}));
  EXPECT_THAT(compilation.list({{{task.key, {with(task, too_large), "transferred"}}}}, Listing::loops, ""),
              HasSubstr(", default {"));
}

TEST(Gpu, WeightsAreRoundedAsTheInstructionsRound) {
  // Ties, the largest float16 and the least that overflows, subnormal numbers, and what rounds to 0.
  const std::vector<double> values{1 + 0x1p-11, 1 + 0x3p-11, -65504,  65519.99,  65520, 1e9, 0x1p-14,
                                   0x3ffp-24,   0x3p-25,     0x1p-25, 0x1.1p-25, 1e-30, NAN};
  for (const Arithmetic arithmetic : {Arithmetic::float16, Arithmetic::tf32}) {
    Tensor row(DType::float32, {1, std::ssize(values)});
    for (int64_t i = 0; i < row.size(); ++i) row.set_real(i, values[i]);
    Tensor one(DType::float32, {1, 1});
    one.set_real(0, 1);
    Net net;
    const Value left = net.input({1, 1});
    const op::MatMul times{false, false, arithmetic};
    const Graph graph = net.finish(
        {add_node(times, {left, net.constant(row)}), add_node(times, {left, net.input({1, row.size()})})});
    const Tensor expected = evaluate(graph, {one, row})[0];
    for (const Tensor& found : Compiled(graph, gpu()).run({one, row})) {
      for (int64_t i = 0; i < row.size(); ++i)
        EXPECT_THAT(found.real_at(i), testing::NanSensitiveDoubleEq(expected.real_at(i))) << i;
    }
  }
}

}  // namespace
}  // namespace hone::test
