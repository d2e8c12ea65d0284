#include "compiler/quantize/comparison.h"

#include <gmock/gmock.h>

#include <cmath>

#include "tests/kit/tensors.h"

namespace hone::test {
namespace {

using quantize::OutputReport;
using testing::HasSubstr;
using Numbers = std::vector<double>;

OutputReport compare(const std::vector<std::pair<Numbers, Numbers>>& samples, DType dtype = DType::float32,
                     std::vector<int64_t> shape = {}) {
  quantize::Comparison comparison(/*may_be_scores=*/true);
  if (shape.empty()) shape = {std::ssize(samples[0].first)};
  for (const auto& [original, quantized] : samples)
    comparison.add(tensor_of(shape, original, dtype), tensor_of(shape, quantized, dtype));
  return comparison.report("y");
}

TEST(Comparison, AFloatsErrorIsARatioOfRootMeanSquaresInEveryFloatType) {
  for (const DType dtype : {DType::float16, DType::float32, DType::float64}) {
    const OutputReport report = compare({{{3, 4}, {6, 8}}}, dtype);
    EXPECT_DOUBLE_EQ(report.error, 1);
    EXPECT_THAT(report.cosine, testing::Optional(testing::DoubleEq(1)));
    EXPECT_THAT(fault_of(report, {}), HasSubstr("output 'y' has an error of 100.0%"));
  }
}

TEST(Comparison, AMaskHidesNoError) {
  for (const double mask : {-1e4, -3e38, -HUGE_VAL})
    EXPECT_DOUBLE_EQ(compare({{{3, 4, mask}, {6, 8, mask}}}).error, 1);
}

TEST(Comparison, ABudgetsBoundLeavesRoomForWhatTheSamplesMayHaveMissed) {
  using enum quantize::Response;
  quantize::Comparison same;
  quantize::Comparison once_off;
  for (int sample = 0; sample < 12; ++sample) {
    same.add(tensor_of({1}, {1}), tensor_of({1}, {1}));
    once_off.add(tensor_of({1}, {1}), tensor_of({1}, {sample == 0 ? 1.5 : 1}));
  }
  EXPECT_EQ(same.sure_bound(smooth), 0);
  EXPECT_EQ(same.sure_bound(in_jumps), 0.5);
  EXPECT_GT(once_off.sure_bound(smooth), 2 * once_off.error());
}

TEST(Comparison, AnotherTypesErrorIsTheShareThatDiffers) {
  const OutputReport report = compare({{{900, 901, 0, 0}, {901, 900, 1, 0}}}, DType::int64);
  EXPECT_EQ(report.error, 0.75);
  EXPECT_EQ(report.agreement(), 0.25);
  EXPECT_FALSE(report.cosine);
}

TEST(Comparison, NothingHidesBehindAZeroAnInfinityOrANan) {
  EXPECT_EQ(compare({{{0, 0}, {0, 0}}}).error, 0);
  EXPECT_EQ(compare({{{0, 0}, {0, 1}}}).error, HUGE_VAL);
  EXPECT_EQ(compare({{{1, 2}, {NAN, 2}}}).error, HUGE_VAL);
  EXPECT_EQ(compare({{{-HUGE_VAL, NAN, 2}, {-HUGE_VAL, NAN, 3}}}).error, 0.5);
  EXPECT_NE(fault_of(compare({{{1}, {NAN}}, {{1}, {1}}}), {}), "");
}

TEST(Comparison, SamplesThatScatterLeaveLessRoom) {
  const OutputReport even = compare({{{8}, {9}}, {{8}, {9}}, {{8}, {7}}, {{8}, {7}}});
  const OutputReport uneven = compare({{{8}, {10}}, {{8}, {8}}, {{8}, {8}}, {{8}, {8}}});
  EXPECT_EQ(even.error_bound, 0.125);
  EXPECT_EQ(uneven.error, 0.125);
  EXPECT_DOUBLE_EQ(uneven.error_bound, 0.125 * std::sqrt(3));
  EXPECT_EQ(fault_of(even, {}), "");
  EXPECT_THAT(fault_of(uneven, {}), HasSubstr("12.5% that may be 21.7%"));
}

TEST(Comparison, LabelsAreOfRowsOfScoresAndNotOfImages) {
  const std::pair<Numbers, Numbers> sample{{100, 101, 100, 101}, {101, 100, 100, 101}};
  EXPECT_EQ(compare({sample}, DType::float32, {2, 2}).agreement(), 0.5);
  EXPECT_EQ(compare({sample}, DType::float32, {2, 2, 1, 1}).agreement(), 0.5);
  EXPECT_FALSE(compare({sample}, DType::float32, {4, 1}).agreement());
  EXPECT_FALSE(compare({sample}, DType::float32, {1, 1, 2, 2}).agreement());
}

TEST(Comparison, ChangedLabelsRuinAnOutputHoweverSmallItsError) {
  const auto with_changed = [](int64_t count) {
    return OutputReport{
        .name = "y", .error = 0.01, .error_bound = 0.01, .labels = 4, .changed_labels = count};
  };
  EXPECT_EQ(fault_of(with_changed(1), {}), "");
  EXPECT_THAT(fault_of(with_changed(2), {}), HasSubstr("keeps 50.0% of its 4 labels"));
  EXPECT_THAT(fault_of(with_changed(1), {.min_agreement = 0.9}), HasSubstr("keeps 75.0%"));
  EXPECT_EQ(fault_of(with_changed(2), {.min_agreement = 0.5}), "");
}

}  // namespace
}  // namespace hone::test
