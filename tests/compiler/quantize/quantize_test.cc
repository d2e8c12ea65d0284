// The steps that choose what is quantised, and on which scales.
#include <cmath>

#include "compiler/quantize/calibration.h"
#include "compiler/quantize/embeddings.h"
#include "compiler/quantize/judge.h"
#include "compiler/quantize/layer_constants.h"
#include "tests/kit/errors.h"
#include "tests/kit/tensors.h"

namespace hone::test {
namespace {

using quantize::Method;
using quantize::Operation;
using testing::ElementsAre;

Quantization calibrate(const std::vector<float>& values, const quantize::Options& options = {}) {
  quantize::Histogram histogram;
  histogram.widen(values);
  histogram.count(values);
  return histogram.choose(options);
}

TEST(Calibration, TheRangeHoldsEveryValueAndZero) {
  const Quantization both = calibrate({-10, 117.5});
  EXPECT_EQ(both.scale, 0.5);
  EXPECT_EQ(both.zero_point, 20);
  EXPECT_EQ(calibrate({500, 510}).scale, 2);
  EXPECT_EQ(calibrate({-510, -500}).zero_point, 255);
  EXPECT_EQ(calibrate({0, 0}).scale, 1);
  EXPECT_EQ(calibrate({0, 300}, {.power_of_two = true}).scale, 2);
  EXPECT_THAT([] { calibrate({1, NAN}); }, is_refused("infinite or NaN"));
}

TEST(Calibration, OnlyMinmaxKeepsAnOutlier) {
  std::vector<float> values{8};
  for (int i = 1; i <= 100'000; ++i) values.push_back(static_cast<float>(i) / 100'000);
  EXPECT_NEAR(255 * calibrate(values).scale, 8, 1e-5);
  for (const Method method : {Method::percentile, Method::entropy})
    EXPECT_NEAR(255 * calibrate(values, {.method = method}).scale, 1, 0.05);
}

TEST(Samples, EveryClassReachesEveryPartOfASortedOrAlternatingFile) {
  const auto classes_in = [](const std::vector<quantize::Sample>& part) {
    std::set<double> classes;
    for (const quantize::Sample& sample : part) classes.insert(sample[0].real_at(0));
    return classes.size();
  };
  for (const int run : {1, 64}) {
    std::vector<quantize::Sample> samples(256);
    for (int k = 0; k < 256; ++k) {
      const int label = k / run % 4;
      samples[k] = {tensor_of({1}, {static_cast<double>(label)})};
    }
    const quantize::Samples parts = quantize::hold_out(samples);
    EXPECT_EQ(parts.held_out.size(), 64);
    for (const auto& part : {parts.runs, parts.held_out, quantize::spread(samples, 16)})
      EXPECT_EQ(classes_in(part), 4);
  }
}

TEST(Placement, IntegersRunFromLayerToLayerAndNoFurther) {
  onnx_import::Body graph{.inputs = {{"x"}}, .outputs = {{"f"}}};
  quantize::Facts facts{{"x"}, {{"w", Tensor(DType::float32, {1, 1, 1, 1})}}};
  std::string last = "x";
  for (const std::string type : {"Conv", "Relu", "MaxPool", "Conv", "Erf", "Conv"}) {
    const std::string name(1, static_cast<char>('a' + graph.operations.size()));
    graph.operations.push_back({"", type, name, {std::exchange(last, name)}, {name}});
    if (type == "Conv") graph.operations.back().inputs.emplace_back("w");
    facts.activations.insert(name);
  }
  std::vector<const Operation*> layers = find_layers(graph, facts);
  ASSERT_EQ(layers.size(), 3);
  const quantize::Placement placement = place(graph, facts, layers);
  EXPECT_THAT(placement.tensors, ElementsAre("b", "c", "e", "x"));
  EXPECT_THAT(placement.inherited, ElementsAre(testing::Pair("c", "b")));

  layers.erase(layers.begin());
  EXPECT_THAT(place(graph, facts, layers).tensors, ElementsAre("c", "e"));
}

TEST(Embeddings, ComeFromANormWithNoLayerOrSoftmaxAfterIt) {
  onnx_import::Body graph{.inputs = {{"x"}}};
  const auto add = [&](const std::string& name, const char* type, const std::vector<std::string>& inputs) {
    graph.operations.push_back({"", type, name, inputs, {name}});
    graph.outputs.push_back({name});
  };
  add("norm", "LayerNormalization", {"x", "w"});
  add("pooled", "ReduceMean", {"norm"});
  add("scores", "MatMul", {"pooled", "w"});
  add("cooled", "Div", {"scores", "w"});
  add("powers", "Exp", {"cooled"});
  add("sum", "ReduceSum", {"powers"});
  add("shares", "Div", {"powers", "sum"});
  add("unit", "Div", {"scores", "sum"});
  EXPECT_THAT(quantize::embeddings_of(graph), ElementsAre("norm", "pooled", "unit"));
}

TEST(LayerConstants, EachOutputChannelHasItsScaleAndTheBiasTakesOffItsDrift) {
  Operation layer{"", "Gemm", "y", {"x", "w", "b"}, {"y"}};
  const quantize::Facts facts{{"x"},
                              {{"w", tensor_of({2, 2}, {127, 4, -20, -254})}, {"b", tensor_of({2}, {3, 8})}}};
  quantize::Scales scales{.of_activations = {{"x", {0.5, 0}}}, .drifts = {{&layer, {1, 0}}}};
  const auto [weights, bias] = quantize_constants(layer, facts, scales);
  EXPECT_THAT(weights.scales, ElementsAre(1, 2));
  EXPECT_THAT(values_of(weights.steps), ElementsAre(127, 2, -20, -127));
  EXPECT_THAT(values_of(bias.value_or(weights).steps), ElementsAre(4, 8));

  layer.attributes["transB"] = int64_t{1};
  EXPECT_THAT(values_of(quantize_constants(layer, facts, scales).weights.steps),
              ElementsAre(127, 4, -10, -127));
  scales.per_channel = false;
  EXPECT_THAT(quantize_constants(layer, facts, scales).weights.scales, ElementsAre(2));
}

}  // namespace
}  // namespace hone::test
