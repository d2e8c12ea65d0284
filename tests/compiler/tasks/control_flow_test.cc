#include "compiler/import/control_flow.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "compiler/eval/interpreter.h"
#include "compiler/import/found_extents.h"
#include "compiler/passes/pipeline.h"
#include "compiler/tasks/sizes.h"
#include "tests/kit/compiled.h"
#include "tests/kit/net.h"

namespace hone::test {
namespace {

// state = tanh(state @ w + row), for each row of the input.
Graph recurrence(const std::function<Expr(Net&)>& length_of) {
  Net net;
  const Value rows = net.input({length_of(net), 1, 16});
  const Value weights = net.weights({16, 16});
  return optimize(net.finish(loop(rows.writer(), {rows.extent(0), {net.input({1, 16})}, {rows}},
                                  [&](const Expr&, const Values& state, const Values& row) {
                                    const Value next = call("tanh", {matmul(state[0], weights) + row[0]});
                                    return Iteration{{next}, {next}};
                                  })));
}

TaskSummary matmul_of(const Graph& graph) {
  const Compiled compiled(graph);
  return *std::ranges::find(compiled.compilation().tasks(), "matmul", &TaskSummary::kind);
}

TEST(ControlFlow, AKernelInALoopCountsForEachIterationAndIsOneTaskAtAnyLength) {
  const TaskSummary fixed = matmul_of(recurrence([](Net&) { return 500; }));
  const TaskSummary dynamic = matmul_of(recurrence([](Net& net) { return net.dim(0, 30); }));
  EXPECT_EQ(fixed.weight, 500);
  EXPECT_EQ(dynamic.weight, 30);
  EXPECT_EQ(fixed.key, dynamic.key);
}

TEST(ControlFlow, ALoopAgreesWithTheInterpreterAtEveryLength) {
  const Graph graph = recurrence([](Net& net) { return net.dim(0, 4); });
  Compiled compiled(graph);
  for (int64_t length = 0; length <= 4; ++length) {
    const std::vector<Tensor> inputs = random_inputs(graph, {length});
    EXPECT_TRUE(are_close(compiled.run(inputs, {length}), evaluate(graph, inputs, std::vector{length})));
  }
}

TEST(ControlFlow, ALibraryForTimingDoesTheWorkOfTheTunedSizeWhateverItsData) {
  Net net;
  const Value x = net.input({});
  const Expr count = extent_in(net.input({}, DType::int64));
  const Program program = partition(net.finish({call("exp", {add_node(op::Broadcast{{count}}, {x})})}),
                                    runnable_machine().target);
  const std::vector<Tensor> inputs{tensor_of({}, {1}), tensor_of({}, {3}, DType::int64)};
  EXPECT_EQ(RunningLibrary(program, runnable_machine()).run(inputs)[0].size(), 3);
  EXPECT_EQ(RunningLibrary(with_typical_extents(program), runnable_machine()).run(inputs)[0].size(),
            Net::kMaxExtent / 2);
}

}  // namespace
}  // namespace hone::test
