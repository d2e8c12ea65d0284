// What random data in -1..1 would never show, under random schedules on every kind of target.
#include <gmock/gmock.h>

#include <cmath>

#include "compiler/eval/interpreter.h"
#include "tests/compiler/schedules/cases.h"
#include "tests/kit/compiled.h"
#include "tests/kit/errors.h"

namespace hone::test {
namespace {

class Numerics : public testing::TestWithParam<std::string> {
 protected:
  bool is_native() const { return GetParam().starts_with("x86"); }

  // Knobs take the values in `wanted` where they have them. With `defaults`, the others keep their defaults.
  Compiled compile(const Graph& graph, bool defaults, const Schedule& wanted = {}) {
    Compiled compiled(graph, runnable_machine(GetParam(), static_cast<int>(dice_.between(1, 3))));
    Plan plan;
    for (const TaskSummary& task : compiled.compilation().tasks()) {
      Schedule schedule = wanted;
      if (!defaults) schedule.values.merge(random_schedule(task.space, dice_).values);
      plan.schedules[task.key] = {task.space.adapt(schedule), "tuned"};
    }
    compiled.load(plan);
    return compiled;
  }

  Dice& dice() { return dice_; }

 private:
  Dice dice_{7};
};

Tensor filled(std::vector<int64_t> shape, float value) {
  Tensor tensor(DType::float32, std::move(shape));
  std::ranges::fill(tensor.elements<float>(), value);
  return tensor;
}

TEST_P(Numerics, LongSumsDoNotDrift) {
  const int64_t length = is_native() ? 3'000'000 : 60'000;
  const auto terms = static_cast<double>(length);
  Net net;
  const Value row = net.input({1, length});
  const Value columns = reshape(row, {length / 4, 4});
  const Value image = reshape(row, {1, 2, length / 4, 2});
  const Graph graph =
      net.finish({mean(row, {1}), mean(columns, {0}), matmul(row, row, false, true),
                  add_node(op::Pool{op::PoolKind::average, {length / 4, 1}, window(2, 1, 0)}, {image}),
                  slice(add_node(op::Softmax{1}, {row}), 1, 0, 1)});
  const std::vector<double> expected{0.7, 0.7, 0.49 * terms, 0.7, 1 / terms};
  for (int turn = 0; turn < (is_native() ? 3 : 1); ++turn) {
    const std::vector<Tensor> sums = compile(graph, turn == 0).run({filled({1, length}, 0.7F)});
    for (size_t k = 0; k < sums.size(); ++k)
      EXPECT_THAT(values_of(sums[k]), testing::Each(testing::DoubleNear(expected[k], 1e-4 * expected[k])))
          << k;
  }
}

TEST_P(Numerics, BlockedSumsTakeEveryTermOnce) {
  Net net;
  const Value x = net.input({3, net.dim(1, 20'000)});
  const Graph graph =
      net.finish({reduce(x, Reduction::sum, {1}), add_node(op::LayerNorm{1, 1e-5}, {x}),
                  matmul(x, x, false, true), reduce(transpose(x, {1, 0}), Reduction::sum, {0})});
  for (const int64_t length : {5, 17'001}) {
    const std::vector<int64_t> dims{length};
    const std::vector<Tensor> inputs = random_inputs(graph, dims);
    EXPECT_TRUE(are_close(compile(graph, !is_native()).run(inputs, dims), evaluate(graph, inputs, dims)))
        << length;
  }
}

TEST_P(Numerics, MaximaAndMinimaPassOnNan) {
  Net net;
  const Value x = net.input({1, 20, 5, 37});
  const Graph graph = net.finish({reduce(x, Reduction::max, {3}), reduce(x, Reduction::min, {1}),
                                  add_node(op::Pool{op::PoolKind::max, {3, 3}, window(2, 2, 1)}, {x})});
  const std::vector<Tensor> inputs = random_inputs(graph);
  Tensor data = inputs[0];
  for (const int64_t position : {0, 777, 3699}) data.set_real(position, NAN);
  const std::vector<Tensor> found = compile(graph, !is_native()).run(inputs);
  EXPECT_TRUE(are_close(found, evaluate(graph, inputs), 0));
  for (const Tensor& output : found) EXPECT_THAT(values_of(output), testing::Contains(testing::IsNan()));
}

TEST_P(Numerics, DenormalsAreKept) {
  Net net;
  const Value x = net.input({2});
  const Graph graph = net.finish({call("log", {x + x.scalar(1e-40)}), x * x.scalar(1e30)});
  EXPECT_TRUE(are_close(compile(graph, true).run({tensor_of({2}, {0, 3e-40})}),
                        {tensor_of({2}, {std::log(1e-40), std::log(4e-40)}), tensor_of({2}, {0, 3e-10})}));
}

TEST_P(Numerics, BadInputIsNoticedInEveryLane) {
  for (int turn = 0; turn < 12; ++turn) {
    Net net;
    const int64_t length = dice().between(2, 150);
    const DType dtype = turn % 2 == 0 ? DType::int32 : DType::uint8;
    const Value x = net.input({length}, DType::int32);
    const bool divides = turn % 3 == 0;
    const Graph graph =
        net.finish({divides ? x.scalar(9) / x : add_node(op::Gather{0}, {net.weights({5}, dtype), x})});
    Compiled compiled = compile(graph, turn < 3);
    Tensor values = tensor_of({length}, std::vector<double>(length, 1), DType::int32);
    EXPECT_TRUE(are_close(compiled.run({values}), evaluate(graph, {values})));
    values.set_integer(dice().between(0, length - 1), divides ? 0 : 5);
    EXPECT_THAT([&] { compiled.run({values}); }, is_refused(divides ? "divided by zero" : "out of range"))
        << turn;
  }
}

TEST_P(Numerics, TheIdleLanesOfAShortGatherReadNothing) {
  Net net;
  const Graph graph = net.finish({transpose(net.input({2, 6, 5}, DType::int32), {2, 0, 1})});
  const std::vector<Tensor> inputs = random_inputs(graph);
  const Schedule wanted{{"fused_axes", 3}, {"vector_width", 8}};
  EXPECT_TRUE(are_close(compile(graph, true, wanted).run(inputs), evaluate(graph, inputs), 0));
}

class Winograd : public Numerics {};

// Each output is held to its own window's size, not to the largest in the tensor.
TEST_P(Winograd, AnOutlierStaysInsideItsWindows) {
  for (int turn = 0; turn < (is_native() ? 28 : 2); ++turn) {
    Net net;
    const int64_t stride = turn < 16 ? 1 : 2;
    const int64_t channels = stride > 1 ? dice().between(20, 24) : dice().between(8, 40);
    const int64_t pad = dice().between(0, 2);
    const int64_t height = stride > 1 ? dice().between(39, 42) - 2 * pad : dice().between(9, 15);
    const int64_t width = stride > 1 ? dice().between(39, 42) - 2 * pad : dice().between(13, 19);
    const Value x = transpose(net.input({1, height, width, channels}), {0, 3, 1, 2});
    const Value y =
        conv(x, net.weights({stride > 1 ? 24 : dice().between(1, 70), channels, 3, 3}), stride, pad);
    const Graph graph = net.finish({y});
    Tensor data = random_inputs(graph)[0];
    const std::vector<double> clean = values_of(evaluate(graph, {data})[0]);
    const double outlier = std::vector<double>{NAN, -1e9, INFINITY, 3e4}[turn % 4];
    for (int count = 0; count < 2; ++count) data.set_real(dice().between(0, data.size() - 1), outlier);
    const Schedule wanted{
        {"algorithm",
         std::array{"winograd4", stride == 1 ? "winograd6" : "winograd3", "winograd2"}.at(turn % 3)}};
    Compiled compiled = compile(graph, !is_native(), wanted);
    if (stride > 1) {
      ASSERT_THAT(to_json(compiled.compilation().tasks()[0].space.knobs()), testing::HasSubstr("winograd4"));
    }
    const std::vector<double> found = values_of(compiled.run({data})[0]);
    const std::vector<double> expected = values_of(evaluate(graph, {data})[0]);
    for (size_t i = 0; i < found.size(); ++i) {
      const double tolerance = 2e-4 + (expected[i] != clean[i] ? 1e-5 * std::abs(outlier) : 0);
      ASSERT_THAT(found[i],
                  testing::NanSensitiveDoubleNear(expected[i], std::isfinite(tolerance) ? tolerance : 0))
          << "element " << i << " in turn " << turn;
    }
  }
}

TEST_P(Winograd, ALargeSquareLeavesZerosBesideAValueExact) {
  Net net;
  const Graph graph = net.finish({conv(net.input({1, 16, 12, 18}), net.weights({16, 16, 3, 3}), 1, 1)});
  Tensor data = filled({1, 16, 12, 18}, 0);
  data.set_real(2 * 18 + 14, 95);
  const std::vector<double> found =
      values_of(compile(graph, true, {{"algorithm", "winograd6"}}).run({data})[0]);
  EXPECT_EQ(std::ranges::count(found, 0), 16 * (12 * 18 - 9));
}

class Scaled : public Numerics {
 protected:
  static constexpr int64_t kRows = 33;
  static constexpr int64_t kDepth = 130;
  static constexpr int64_t kColumns = 128;

  using Elements = std::function<double(int64_t row, int64_t column, double random)>;

  Tensor matrix(int64_t rows, int64_t columns, const Elements& element) {
    Tensor tensor(DType::float32, {rows, columns});
    for (int64_t i = 0; i < tensor.size(); ++i) {
      const double random = static_cast<double>(dice().between(-1'000'000, 1'000'000)) / 1'000'003;
      tensor.set_real(i, element(i / columns, i % columns, random));
    }
    return tensor;
  }

  // Each result may be off by so many units in the last place of the sum of its own terms' sizes.
  void expect_within(double units, const Elements& of_a, const Elements& of_b) {
    expect_within(units, of_a, of_b, dice().one_in(2) ? "paired" : "half_paired");
    expect_within(units, of_a, of_b, "strassen");
  }

  void expect_within(double units, const Elements& of_a, const Elements& of_b, const std::string& algorithm) {
    const Tensor a = matrix(kRows, kDepth, of_a);
    const Tensor b = matrix(kDepth, kColumns, of_b);
    Net net;
    const Graph graph = net.finish({matmul(net.input({kRows, kDepth}), net.constant(b))});
    Compiled compiled = compile(graph, false, {{"algorithm", algorithm}});
    ASSERT_THAT(to_json(compiled.compilation().tasks()[0].space.knobs()), testing::HasSubstr(algorithm));
    const std::vector<double> found = values_of(compiled.run({a})[0]);
    for (int64_t i = 0; i < kRows * kColumns; ++i) {
      double sum = 0;
      double size = 0;
      for (int64_t k = 0; k < kDepth; ++k) {
        const double term = a.real_at(i / kColumns * kDepth + k) * b.real_at(k * kColumns + i % kColumns);
        sum += term;
        size += std::abs(term);
      }
      const double tolerance = std::isfinite(size) ? units * size * 0x1p-23 : 0;
      ASSERT_THAT(found[i], testing::NanSensitiveDoubleNear(sum, tolerance))
          << algorithm << ", row " << i / kColumns;
    }
  }

  static double plain(int64_t /*row*/, int64_t /*column*/, double random) { return random; }
  static double power(int64_t place) { return std::pow(10, place % 13 - 6); }
};

TEST_P(Scaled, OperandsOfUnlikeSizesAreScaled) {
  expect_within(
      16, [](int64_t row, int64_t, double x) { return x * power(row); },
      [](int64_t, int64_t column, double x) { return x * power(column); });
  // Raw features, and weights that have learned their sizes.
  expect_within(
      16, [](int64_t, int64_t k, double x) { return x * power(k); },
      [](int64_t k, int64_t, double x) { return x / power(k); });
  expect_within(16, [](int64_t, int64_t k, double x) { return x * power(k); }, plain);
  expect_within(16, plain, [](int64_t k, int64_t, double x) { return x * power(k); });
  expect_within(
      16, [](int64_t, int64_t, double x) { return 5 + x; }, [](int64_t, int64_t, double x) { return 1 + x; });
}

TEST_P(Scaled, OneHotRowsAndIntegersStayExact) {
  expect_within(0, [](int64_t row, int64_t k, double) { return k == 3 * row ? 1 : 0; }, plain);
  const auto whole = [](int64_t, int64_t, double x) { return std::round(200 * x); };
  expect_within(0, whole, whole);
  expect_within(0, plain, [](int64_t k, int64_t column, double) { return k == column ? 1 : 0; });
}

TEST_P(Scaled, AnOutlierReachesOnlyTheResultsThatItIsATermOf) {
  for (const double outlier : {1e9, -1e30, double{NAN}, double{INFINITY}}) {
    const auto with_outlier = [&](int64_t row, int64_t column, double x) {
      return row == 9 && column == 9 ? outlier : x;
    };
    expect_within(16, with_outlier,
                  [](int64_t k, int64_t column, double x) { return k == 9 && column % 2 == 0 ? 0 : x; });
    expect_within(
        16, [](int64_t row, int64_t k, double x) { return k == 9 && row % 2 == 0 ? 0 : x; }, with_outlier);
  }
}

TEST_P(Scaled, ZerosOfEitherOperandGiveZeros) {
  expect_within(
      16, [](int64_t row, int64_t, double x) { return row % 5 == 0 ? 0 : x; },
      [](int64_t k, int64_t column, double x) { return column % 7 == 0 || k % 9 == 0 ? 0 : x; });
  expect_within(
      16, [](int64_t row, int64_t k, double x) { return k < 3 * row ? 0 : x; },
      [](int64_t k, int64_t column, double x) { return k > column ? 0 : x; });
}

TEST(BytePairs, WeightsThatWouldSaturateAreExactOnTheLargestData) {
  Net net;
  Tensor weights(DType::int8, {404, 19});
  // Each column has one such pair, which for 64 and 64 is just safe.
  const std::vector<std::pair<int, int>> pairs{{127, 127}, {-128, -128}, {64, 64},
                                               {64, 65},   {-128, -1},   {127, -128}};
  std::ranges::fill(weights.elements<int8_t>(), 1);
  for (int64_t column = 0; column < 19; ++column) {
    weights.set_integer(22 * column * 19 + column, pairs[column % pairs.size()].first);
    weights.set_integer((22 * column + 1) * 19 + column, pairs[column % pairs.size()].second);
  }
  const op::MatMul widened{false, false, op::Arithmetic::widened};
  const Graph graph =
      net.finish({add_node(widened, {net.input({7, 404}, DType::uint8), net.constant(weights)})});
  Compiled compiled(graph, runnable_machine("x86-64-v3"));
  EXPECT_THAT(compiled.compilation().list({}, Listing::assembly, ""), testing::HasSubstr("vpmaddubsw"));
  Tensor data(DType::uint8, {7, 404});
  std::ranges::fill(data.elements<uint8_t>(), 255);
  EXPECT_TRUE(are_close(compiled.run({data}), evaluate(graph, {data}), 0));
}

std::string name_of_target(const testing::TestParamInfo<std::string>& test) {
  std::string name = test.param;
  std::ranges::replace(name, '-', '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(Targets, Numerics,
                         testing::Values("x86-64-v3", "x86-64-v4", "aarch64-linux", "hexagon-v66",
                                         "cuda-sm80"),
                         name_of_target);
INSTANTIATE_TEST_SUITE_P(Targets, Scaled, testing::Values("x86-64-v3", "x86-64-v4"), name_of_target);
INSTANTIATE_TEST_SUITE_P(Targets, Winograd,
                         testing::Values("x86-64-v3", "x86-64-v4", "aarch64-linux", "hexagon-v66"),
                         name_of_target);

}  // namespace
}  // namespace hone::test
