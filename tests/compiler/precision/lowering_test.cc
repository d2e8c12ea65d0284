// Each scheme computes its layer, about as well as its bits allow.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "compiler/eval/interpreter.h"
#include "compiler/precision/lower_precision.h"
#include "compiler/quantize/comparison.h"
#include "compiler/tasks/program.h"
#include "tests/kit/compiled.h"
#include "tests/kit/errors.h"
#include "tests/kit/lowered.h"
#include "tests/kit/net.h"

namespace hone::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::Gt;
using testing::Lt;

constexpr int64_t kDepth = 256;
constexpr int64_t kColumns = 48;

Graph dense_layer() {
  Net net;
  return net.finish(
      {matmul(net.input({40, kDepth}), net.weights({kDepth, kColumns})) + net.weights({kColumns})});
}

double error_of(const Graph& graph, const Graph& lowered, const std::vector<Tensor>& inputs) {
  quantize::Comparison comparison;
  comparison.add(evaluate(graph, inputs)[0], Compiled(lowered).run(inputs)[0]);
  return comparison.error();
}

struct Accuracy {
  Scheme scheme;
  double error;  // Of one layer, to within a factor of two.
};

void PrintTo(const Accuracy& it, std::ostream* stream) { *stream << name_of(it.scheme); }

class Schemes : public testing::TestWithParam<Accuracy> {};

TEST_P(Schemes, ErrAsMuchAsTheirBitsExplain) {
  const auto [scheme, error] = GetParam();
  const Graph graph = dense_layer();
  EXPECT_THAT(error_of(graph, lowered_to(graph, scheme), random_inputs(graph)),
              AllOf(Gt(error / 2), Lt(2 * error)));
}

TEST_P(Schemes, NeverTurnNanIntoANumber) {
  const Graph graph = dense_layer();
  Compiled compiled(lowered_to(graph, GetParam().scheme));
  std::vector<Tensor> inputs = random_inputs(graph);
  inputs[0].set_real(kDepth + 7, NAN);
  if (GetParam().scheme == Scheme::int8) {
    EXPECT_THAT([&] { compiled.run(inputs); }, is_refused("NaN"));
    return;
  }
  const std::vector<double> found = values_of(compiled.run(inputs)[0]);
  for (int64_t i = 0; i < std::ssize(found); ++i) ASSERT_EQ(std::isnan(found[i]), i / kColumns == 1) << i;
}

TEST_P(Schemes, SmoothALargeChannelIntoItsSmallWeights) {
  if (is_in_groups(GetParam().scheme)) GTEST_SKIP() << "groups take no samples, and so are not smoothed";
  Net net;
  Tensor weights = random_tensor(DType::float32, {kDepth, kColumns}, 1);
  for (int64_t n = 0; n < kColumns; ++n) weights.set_real(n, weights.real_at(n) / 64);
  const Graph graph = net.finish({matmul(net.input({40, kDepth}), net.constant(weights))});
  std::vector<Tensor> inputs = random_inputs(graph);
  for (int64_t i = 0; i < inputs[0].size(); i += kDepth) inputs[0].set_real(i, 64 * inputs[0].real_at(i));
  const auto [scheme, error] = GetParam();
  const double room =
      scheme == Scheme::int8 ? 2 : 1;  // Which fixed scales leave for the small channels to grow.
  EXPECT_LT(error_of(graph, lowered_to(graph, scheme, inputs), inputs), 2 * room * error);
}

INSTANTIATE_TEST_SUITE_P(All, Schemes,
                         testing::Values(Accuracy{Scheme::fp16_weights, 2e-4}, Accuracy{Scheme::bf16, 2e-3},
                                         Accuracy{Scheme::int16, 2e-4}, Accuracy{Scheme::int8_blocks, 5e-3},
                                         Accuracy{Scheme::int8_rows, 5e-3}, Accuracy{Scheme::int8, 5e-3},
                                         Accuracy{Scheme::int8_groups, 5e-3},
                                         Accuracy{Scheme::int4_groups, 6e-2}),
                         testing::PrintToStringParamName());

TEST(ScalesAtRunTime, FollowDataOfAnySize) {
  Net net;
  const Graph graph = net.finish({matmul(net.input({40, kDepth}), net.weights({kDepth, kColumns}))});
  std::vector<Tensor> inputs = random_inputs(graph);
  for (float& value : inputs[0].elements<float>()) value *= 1e6F;
  for (const Scheme scheme : {Scheme::int16, Scheme::int8_blocks, Scheme::int8_rows})
    EXPECT_LT(error_of(graph, lowered_to(graph, scheme), inputs), 0.02) << name_of(scheme);
}

TEST(FixedScales, LeaveRoomForASmoothedChannelToDouble) {
  const Graph graph = dense_layer();
  const auto with_sizes = [&](double of_most) {
    std::vector<Tensor> inputs = random_inputs(graph);
    for (int64_t i = 0; i < inputs[0].size(); ++i)
      inputs[0].set_real(i, inputs[0].real_at(i) * (i % kDepth == 0 ? 8 : of_most));
    return inputs;
  };
  EXPECT_LT(error_of(graph, lowered_to(graph, Scheme::int8, with_sizes(1)), with_sizes(2)), 0.02);
}

// A row that points the same way as a column gives the largest sum that there is.
TEST(Int16, NoSumOverflows) {
  Net net;
  const Tensor column = random_tensor(DType::float32, {4096, 1}, 1);
  const Graph graph = net.finish({matmul(net.input({1, 4096}), net.constant(column))});
  const std::vector<Layer> layers = find_layers(graph);
  const Encoding plain{std::vector(4096, 1.0), std::vector(4096, 0.0)};
  EXPECT_LT(
      error_of(graph, lower_precision(graph, layers, {{Scheme::int16, plain}}), {column.reshaped({1, 4096})}),
      1e-3);
}

std::vector<DType> types_written_by(const Graph& graph) {
  const Program program = partition(graph, parse_target("x86-64-v4+bf16"));
  std::vector<DType> types;
  for (const Step& step : program.steps) types.push_back(program.tasks[step.task].output.type.dtype);
  return types;
}

TEST(Neighbours, HandOverNarrowTensorsWithNoKernelBetween) {
  Net net;
  const auto layer = [&](const Value& x) { return conv(x, net.weights({32, 32, 1, 1})); };
  const Value first = call("relu", {layer(transpose(net.input({1, 6, 6, 32}), {0, 3, 1, 2}))});
  const Value last = layer(call("relu", {layer(call("relu", {layer(first)}))}));
  const Graph graph = net.finish({transpose(last, {0, 2, 3, 1})});
  using enum DType;
  EXPECT_THAT(types_written_by(lowered_to(graph, Scheme::int8)),
              ElementsAre(uint8, uint8, uint8, uint8, float32));
  EXPECT_THAT(types_written_by(lowered_to(graph, Scheme::bf16)),
              ElementsAre(bfloat16, bfloat16, bfloat16, float32));
}

TEST(Recipes, ThatDoNotSuitTheModelAreRefused) {
  const Graph graph = dense_layer();
  const std::vector<Layer> layers = find_layers(graph);
  EXPECT_THAT([&] { lower_precision(graph, layers, {}); }, is_refused("precisions for 0 layers"));
  const Recipe short_of_scales{{Scheme::int8, {{1.0}, {0.0}}}};
  EXPECT_THAT([&] { lower_precision(graph, layers, short_of_scales); }, is_refused("does not suit"));
}

}  // namespace
}  // namespace hone::test
