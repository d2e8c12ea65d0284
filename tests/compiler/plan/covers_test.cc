#include "compiler/plan/covers.h"

#include <gmock/gmock.h>

#include <random>

#include "tests/kit/errors.h"

namespace hone {
namespace {

// Every part apart, and some paths along the tree.
Region random_region(std::mt19937& random) {
  Region region{.key = "region"};
  const int64_t parts = std::uniform_int_distribution(1, 6)(random);
  for (int64_t part = 0; part + 1 < parts; ++part)
    region.readers.push_back(std::uniform_int_distribution(part + 1, parts - 1)(random));
  for (int64_t part = 0; part < parts; ++part) {
    for (std::vector path{part};; path.push_back(region.readers[path.back()])) {
      if (path.size() == 1 || random() % 3 == 0)
        region.alternatives.push_back({testing::PrintToString(path), path});
      if (path.back() + 1 == parts) break;
    }
  }
  for (Alternative& alternative : region.alternatives) std::erase(alternative.name, ' ');
  return region;
}

double sum_of(const Cover& cover, const std::vector<double>& costs) {
  double sum = 0;
  for (const size_t index : cover) sum += costs[index];
  return sum;
}

TEST(CheapestCovers, AgreeWithTryingEverySubset) {
  std::mt19937 random(1);
  for (int round = 0; round < 60; ++round) {
    const Region region = random_region(random);
    const size_t count = region.alternatives.size();
    std::vector<double> costs(count);
    for (double& cost : costs) cost = random() % 8 == 0 ? kUnusable : static_cast<double>(random() % 20);
    std::vector<double> least(count, kUnusable);
    for (unsigned subset = 1; subset < 1U << count; ++subset) {
      Cover cover;
      for (size_t index = 0; index < count; ++index) {
        if ((subset >> index & 1) != 0) cover.push_back(index);
      }
      if (!parse_cover(region, to_string(region, cover))) continue;
      for (const size_t index : cover) least[index] = std::min(least[index], sum_of(cover, costs));
    }

    const CheapestCovers covers(region, costs);
    EXPECT_EQ(covers.cost(), std::ranges::min(least));
    if (covers.cost() != kUnusable) EXPECT_EQ(sum_of(covers.cover(), costs), covers.cost());
    for (size_t index = 0; index < count; ++index) {
      ASSERT_EQ(covers.cost_with(index), least[index]);
      if (least[index] == kUnusable) continue;
      const Cover cover = covers.cover_with(index);
      EXPECT_THAT(cover, testing::Contains(index));
      EXPECT_EQ(parse_cover(region, to_string(region, cover)), cover);
      EXPECT_EQ(sum_of(cover, costs), least[index]);
    }
  }
}

TEST(Covers, MustComputeEachPartOnce) {
  const Region region{.key = "region",
                      .readers = {1},
                      .alternatives = {{"a", {0}}, {"b", {1}}, {"both", {0, 1}}},
                      .default_cover = {2}};
  EXPECT_EQ(cover_in({}, region), Cover{2});
  EXPECT_EQ(cover_in({{"region", "b a"}}, region), (Cover{0, 1}));
  for (const char* text : {"", "a", "a both", "a b b", "other"})
    EXPECT_THAT([&] { cover_in({{"region", text}}, region); }, test::throws(Fault::bad_input, "no cover"));
}

}  // namespace
}  // namespace hone
