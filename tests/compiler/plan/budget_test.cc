#include "compiler/plan/budget.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

namespace hone::test {
namespace {

using testing::ElementsAre;
using Layers = std::vector<std::vector<Option>>;

Layers random_layers(uint64_t seed, size_t count) {
  std::mt19937_64 random(seed);
  const auto share = [&] { return static_cast<double>(random() % 1000 + 1) / 1000; };
  Layers layers(count, {{1, 0}});
  for (std::vector<Option>& options : layers) {
    while (options.size() < 4) options.push_back({share(), std::pow(0.02 * share(), 2)});
  }
  return layers;
}

// The whole model errs by so many times what its layers' damages suggest.
Judges judges_of(const Ladder& ladder, double when_choosing, double when_held_out) {
  const auto judge = [&ladder](double factor) {
    return [&ladder, factor](size_t rung) {
      const double error = factor * std::sqrt(ladder.damage(rung));
      return Judgement{error, 1.1 * error};
    };
  };
  return {judge(when_choosing), judge(when_held_out), [] { return true; }};
}

TEST(Ladder, TakesTheMovesThatSaveMostForTheirDamageFirst) {
  const Ladder ladder({{{50, 0}, {25, 1}, {15, 32}, {30, 5}}, {{50, 0}, {20, 8}, {1, HUGE_VAL}}}, 100);
  ASSERT_EQ(ladder.size(), 4);
  EXPECT_THAT(ladder.options_at(1), ElementsAre(1, 0));
  EXPECT_THAT(ladder.options_at(2), ElementsAre(1, 1));
  EXPECT_THAT(ladder.options_at(3), ElementsAre(2, 1));
  EXPECT_EQ(ladder.cost(3), 35);
  EXPECT_EQ(ladder.damage(3), 40);
}

TEST(Ladder, NoMixtureBeatsARungInBothCostAndDamage) {
  constexpr size_t kLayers = 5;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    const Layers layers = random_layers(seed, kLayers);
    const Ladder ladder(layers, kLayers);
    for (size_t mixture = 0; mixture < size_t{1} << (2 * kLayers); ++mixture) {
      Option sum;
      for (size_t layer = 0; layer < kLayers; ++layer) {
        const Option& own = layers[layer][(mixture >> (2 * layer)) % 4];
        sum = {sum.cost + own.cost, sum.damage + own.damage};
      }
      for (size_t rung = 0; rung < ladder.size(); ++rung)
        ASSERT_FALSE(sum.cost < ladder.cost(rung) - 1e-9 && sum.damage < ladder.damage(rung)) << seed;
    }
  }
}

TEST(Climb, StaysWithinTheBudgetAndUsesItHoweverWrongTheEstimatesAre) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    const Ladder ladder(random_layers(seed, 60), 60);
    for (const double factor : {0.3, 1.0, 3.0}) {
      size_t last = 0;
      for (const double budget : {0.005, 0.01, 0.02}) {
        const Climb found = climb(ladder, budget, judges_of(ladder, factor, factor));
        EXPECT_LE(1.1 * found.error, budget);
        EXPECT_GE(found.rung, last);
        last = found.rung;
        if (last + 1 == ladder.size()) continue;
        EXPECT_GT(1.1 * factor * std::sqrt(ladder.damage(last + 1)), 0.9 * budget) << seed;
      }
    }
  }
}

TEST(Climb, BelievesTheSamplesThatChoseNothing) {
  const Ladder ladder(random_layers(0, 60), 60);
  const Climb found = climb(ladder, 0.02, judges_of(ladder, 1, 2));
  EXPECT_GT(found.rung, 0);
  EXPECT_DOUBLE_EQ(found.error, 2 * std::sqrt(ladder.damage(found.rung)));
  EXPECT_LE(1.1 * found.error, 0.02);
}

TEST(Climb, EndsAtTheStoredPrecisionWhenNothingElseFits) {
  const Ladder ladder(random_layers(0, 60), 60);
  for (const double factor : {1e9, HUGE_VAL}) {
    EXPECT_EQ(climb(ladder, 0.02, judges_of(ladder, factor, 1)).rung, 0);
    EXPECT_EQ(climb(ladder, 0.02, judges_of(ladder, 1, factor)).rung, 0);
  }
}

}  // namespace
}  // namespace hone::test
