#include "compiler/expr/expr.h"

#include <gtest/gtest.h>

#include <random>

#include "compiler/expr/definition.h"
#include "compiler/expr/rewrite.h"

namespace hone {
namespace {

const Expr kI = variable("i", {}, {0, 6});
const Expr kJ = variable("j", {}, {0, 31});
const Expr kN = dimension("n", 0, {1, 512});

TEST(Expr, ARewriteReplacesNothingTwice) {
  const Expr shifted = rewrite(kJ - 4, [](const Expr& node) { return node == kJ ? kJ + 4 : node; });
  EXPECT_EQ(shifted, kJ);
}

TEST(Expr, EqualIndicesAreTheSameExpression) {
  EXPECT_EQ((kI + 1) * (kI - 1), kI * kI - 1);
  EXPECT_EQ((kI * 32 + kJ) / 32, kI);
  EXPECT_EQ((kI * 32 + kJ) % 32, kJ);
  EXPECT_EQ(kN * 384 / kN, Expr(384));
  EXPECT_NE((kI * 31 + kJ) / 31, kI);
}

TEST(Expr, RangesDecideComparisons) {
  EXPECT_TRUE((kJ < 32).is(1));
  EXPECT_TRUE((kJ < 0).is(0));
  EXPECT_FALSE((kJ < 31).as_integer());
  EXPECT_EQ(min(kN, 1000), kN);
}

TEST(Expr, FlatteningUndoesUnflattening) {
  const Expr position = variable("p", {}, {0, 3 * 512 * 5 - 1});
  const Shape shape{3, kN, 5};
  EXPECT_EQ(flatten(unflatten(position, shape), shape), position);
}

TEST(Expr, StridesAreFoundOnlyWhereTheyAreFixed) {
  EXPECT_EQ(stride_along(kI * kN * 4 + kJ, kI), kN * 4);
  EXPECT_FALSE(stride_along(kJ / 2, kJ));
}

// The same random arithmetic on expressions and on numbers.
TEST(Expr, SimplifyingKeepsValuesAndRangesHoldThem) {
  std::mt19937_64 random(1);
  const auto pick = [&](size_t count) { return static_cast<int64_t>(random() % count); };
  for (int round = 0; round < 3000; ++round) {
    std::vector<std::pair<Expr, int64_t>> terms{{kI, pick(7)}, {kJ, pick(32)}};
    for (int step = 0; step < 7; ++step) {
      const auto [a, x] = terms[pick(terms.size())];
      const auto [b, y] = terms[pick(terms.size())];
      const int64_t c = 1 + pick(12);
      const int64_t quotient = x / c - (x % c < 0 ? 1 : 0);
      const std::vector<std::pair<Expr, int64_t>> choices{{a + b, x + y},
                                                          {a - b * c, x - y * c},
                                                          {a * c - 5, x * c - 5},
                                                          {a / c, quotient},
                                                          {a % c, x - quotient * c},
                                                          {min(a, b), std::min(x, y)},
                                                          {max(a, c), std::max(x, c)},
                                                          {select(a < b, a, c), x < y ? x : c}};
      const auto& [expr, value] = terms.emplace_back(choices[pick(choices.size())]);
      ASSERT_EQ(substitute(expr, {kI, kJ}, {terms[0].second, terms[1].second}).as_integer(), value)
          << to_string(expr);
      ASSERT_TRUE(value >= expr->range.min && value <= expr->range.max) << to_string(expr);
    }
  }
}

}  // namespace
}  // namespace hone
