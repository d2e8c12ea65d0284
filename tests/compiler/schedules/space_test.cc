// Conditional spaces, apart from any family.
#include "compiler/schedules/space/space.h"

#include <gmock/gmock.h>

#include <set>

#include "compiler/schedules/space/knobs.h"

namespace hone {

void PrintTo(const Schedule& schedule, std::ostream* stream) { *stream << to_json(schedule); }

namespace {

using testing::ElementsAre;
using enum GemmAlgorithm;

// The direct sum has 3 + 2 schedules, and Winograd's 2 x 2.
Space gemm() {
  Space space;
  space.add(kAlgorithm, {{direct, winograd2}, direct});
  space.add(kWinogradWeights, given(kAlgorithm), [](GemmAlgorithm algorithm) -> Choices<WinogradWeights> {
    if (algorithm == direct) return {};
    return {{WinogradWeights::whole, WinogradWeights::lean}, WinogradWeights::lean};
  });
  space.add(kTile, given(kAlgorithm), [](GemmAlgorithm algorithm) -> Choices<TileShape> {
    if (algorithm == direct) return {{{6, 16}, {12, 8}}, {6, 16}};
    return {{{4, 24}}};
  });
  space.add(kMBlock, given(kTile), [](TileShape tile) -> Choices<int64_t> {
    if (tile.rows == 6) return {{12, 48, 0}, 50};
    return {{2 * tile.rows, 0, 0}, 0};
  });
  return space;
}

std::set<Schedule> all_of(const Space& space) {
  std::set<Schedule> all;
  for (std::optional next = space.first(); next; next = space.next(*next))
    EXPECT_TRUE(all.insert(*next).second);
  return all;
}

TEST(Space, AKnobThatDoesNotMatterIsAbsent) {
  const Space space = gemm();
  EXPECT_EQ(to_json(space.defaults()), R"({"algorithm":"direct","m_block":48,"tile":"6x16"})");
  Schedule more = space.defaults();
  more.set(kWinogradWeights, WinogradWeights::whole);
  EXPECT_FALSE(space.contains(more));
  EXPECT_EQ(space.size(), 9);
  EXPECT_EQ(all_of(space).size(), 9);
  EXPECT_EQ(to_json(space.knobs()), R"({"algorithm":["direct","winograd2"],"weights":["whole","lean"],)"
                                    R"("tile":["12x8","6x16","4x24"],"m_block":[8,12,24,48,0]})");
}

TEST(Space, AnOpeningHasItsOwnDefaultsAndANeighbourTheNearestValues) {
  const Space space = gemm();
  Schedule winograd{kAlgorithm.is(winograd2), kWinogradWeights.is(WinogradWeights::lean), kTile.is({4, 24}),
                    kMBlock.is(0)};
  EXPECT_THAT(space.openings(), ElementsAre(space.defaults(), winograd));
  winograd.set(kMBlock, 8);
  const auto with = [](TileShape tile, int64_t block) {
    return Schedule{kAlgorithm.is(direct), kTile.is(tile), kMBlock.is(block)};
  };
  EXPECT_THAT(space.neighbours(space.defaults()),
              ElementsAre(winograd, with({12, 8}, 24), with({6, 16}, 12), with({6, 16}, 0)));
  EXPECT_FALSE(space.is_transferable(winograd));
  EXPECT_TRUE(space.is_transferable(with({12, 8}, 24)));
}

TEST(Space, NestsUnderAPrefixAndAParentsValue) {
  Space space;
  space.add(kBand, {{4, 8, 0}, 8});
  space.nest("1.", given(kBand),
             [](int64_t band) { return band == 0 ? gemm() : gemm().only({kMBlock.name}); });
  space.nest("2.", given(kBand), [](int64_t band) { return band == 4 ? gemm() : Space(); });
  EXPECT_EQ(to_json(space.defaults()), R"({"1.m_block":48,"band":8})");
  EXPECT_EQ(space.adapt({kBand.is(4)}).under("2."), gemm().defaults());
  EXPECT_EQ(space.size(), 3 * 9 + 3 + 9);
  EXPECT_EQ(all_of(space).size(), 3 * 9 + 3 + 9);
  EXPECT_EQ(parse_space(serialize(space)), space);
}

TEST(Space, AsksOnlyForCombinationsThatCanOccur) {
  Space space = gemm();
  int calls = 0;
  space.add(kUnroll, given(kAlgorithm, kTile),
            [&](GemmAlgorithm, TileShape) { return Choices<int64_t>{{++calls}}; });
  EXPECT_EQ(calls, 3);
}

TEST(Space, AdaptsAScheduleThatHasEveryKnob) {
  const Schedule old = parse_schedule(
      R"({"algorithm":"direct","k_block":64,"m_block":16,"tile":"14x8","weights":"lean","unroll":"x"})");
  EXPECT_EQ(to_json(gemm().adapt(old)), R"({"algorithm":"direct","m_block":24,"tile":"12x8"})");
}

TEST(Schedule, KeepsTextThatOnlyLooksLikeATile) {
  const std::string text = R"({"a":"06x8","b":"6x","c":"6y8","d":"0x8","e":"","f":"6x8x2"})";
  EXPECT_EQ(to_json(parse_schedule(text)), text);
}

}  // namespace
}  // namespace hone
