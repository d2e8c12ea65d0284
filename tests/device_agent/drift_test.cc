#include "device_agent/drift.h"

#include <gmock/gmock.h>

namespace hone {
namespace {

std::optional<DriftWatch::Rest> time_code(DriftWatch& watch, const std::string& code, double cost) {
  return watch.judge({.workload = "task", .entries = {runner::Candidate{code}}}, {{{.cost = cost}}}, 0.2);
}

TEST(Drift, ASlowSpellIsSatOutAndOrdinaryNoiseIsNot) {
  DriftWatch watch;
  for (const double cost : {100, 130, 95, 120}) EXPECT_FALSE(time_code(watch, "known", cost));
  EXPECT_FALSE(time_code(watch, "other", 900));
  const DriftWatch::Rest first = time_code(watch, "known", 190).value();
  EXPECT_THAT(first.reason, testing::HasSubstr("100% slower"));
  EXPECT_GT(time_code(watch, "known", 190).value().seconds, first.seconds);
  EXPECT_FALSE(time_code(watch, "known", 100));
}

TEST(Drift, ADeviceThatStaysSlowWorksOn) {
  DriftWatch watch;
  time_code(watch, "known", 100);
  int rests = 0;
  for (int i = 0; i < 1000; ++i) rests += time_code(watch, "known", 200) ? 1 : 0;
  EXPECT_EQ(rests, 3);
}

TEST(Drift, ADeviceThatIsAlwaysNoisyLosesLittleTime) {
  DriftWatch watch;
  double rested = 0;
  constexpr int kTimings = 5000;
  for (int i = 0; i < kTimings; ++i)
    rested += time_code(watch, "known", i % 2 == 0 ? 100 : 200).value_or(DriftWatch::Rest()).seconds;
  EXPECT_THAT(rested / (0.2 * kTimings), testing::AllOf(testing::Gt(0.01), testing::Lt(0.06)));
}

}  // namespace
}  // namespace hone
