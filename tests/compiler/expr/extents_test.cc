#include "compiler/expr/extents.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <map>
#include <random>

#include "compiler/expr/rewrite.h"

namespace hone {
namespace {

const Expr kH = dimension("h", 0, {0, 40});
const Expr kW = dimension("w", 1, {3, 11});

TEST(Extents, NestedQuotientsHaveOneForm) {
  EXPECT_EQ(((kH + 1) / 2 + 1) / 2, (kH + 3) / 4);
  EXPECT_EQ(-(-kH / 4), (kH + 3) / 4);
  EXPECT_EQ(kH + (4 - kH % 4) % 4, (kH + 3) / 4 * 4);
  EXPECT_EQ((kH + kH / 2) / 5, kH * 3 / 10);
  EXPECT_EQ((kW - kW / 2)->range, (Range{2, 6}));
}

TEST(Extents, EvenStairsSettleIntoOneQuotient) {
  EXPECT_EQ(settle(kH / 4 - kH / 8), (kH + 4) / 8);
  EXPECT_EQ(settle(kH + select(kH % 4 > 0, 4 - kH % 4, 0)), (kH + 3) / 4 * 4);
  EXPECT_EQ(settle(min(kH, 30) / 4), min(kH, 30) / 4);
}

// As in a network, which halves its image in steps and also in one go.
TEST(Extents, AChainOfWindowsHasTheFormOfOneWindow) {
  std::mt19937_64 random(2);
  const Expr n = dimension("n", 0, {1, 1 << 20});
  for (int round = 0; round < 1000; ++round) {
    Expr chained = n;
    int64_t offset = 0;
    int64_t stride = 1;
    for (int layer = 0; layer < 5; ++layer) {
      const auto added = static_cast<int64_t>(random() % 9) - 4;
      const auto divisor = static_cast<int64_t>(1 + random() % 5);
      chained =
          random() % 2 == 0 ? (chained + added) / divisor : -((divisor - 1 - chained - added) / divisor);
      offset += added * stride;
      stride *= divisor;
      ASSERT_EQ(to_string(chained), to_string((n + offset) / stride));
    }
  }
}

TEST(Extents, ASumDividesItsMultiples) {
  const Expr tokens = kH / 14 * kW + 1;
  EXPECT_EQ(divide_exactly(tokens * kW * 384, tokens * 64), kW * 6);
  EXPECT_EQ(divide_exactly(kH * kH - kW * kW, kH + kW), kH - kW);
  EXPECT_FALSE(divide_exactly(tokens * 6 + 1, tokens));
  EXPECT_FALSE(divide_exactly(kH * kH + kW * kW, kH + kW));
}

TEST(Extents, OneSizeAmongManyTellsTwoExtentsApart) {
  const Expr n = dimension("n", 0, {1, 100'000});
  const Expr thirds = n / 3 + (n + 1) / 3 + (n + 2) / 3;
  const Expr nearly = select(equal(n, 77'777), 0, n);
  ExtentTable table;
  EXPECT_EQ(table.canonical(n), n);
  EXPECT_EQ(table.canonical(thirds), n);
  EXPECT_EQ(table.canonical(nearly), nearly);
  EXPECT_EQ(find_failure(equal(nearly, n)).value_or(SizeOfDims()).values, std::vector<Expr>{77'777});
}

TEST(Extents, WhatIsTooMuchWorkIsNotTakenAsShown) {
  const Expr n = dimension("n", 0, {1, int64_t{1} << 34});
  const Expr late = select(equal(n, n->range.max - 1), 1, 0);
  EXPECT_FALSE(holds_always(equal(min(n % 4, 1) + late, (n % 4 + 3) / 4)));
}

// An expression, beside its value at each size as plain integers give it.
struct Tabulated {
  Expr expr;
  std::vector<int64_t> values;
};

std::vector<std::array<int64_t, 2>> all_sizes() {
  std::vector<std::array<int64_t, 2>> sizes;
  for (int64_t h = kH->range.min; h <= kH->range.max; ++h) {
    for (int64_t w = kW->range.min; w <= kW->range.max; ++w) sizes.push_back({h, w});
  }
  return sizes;
}

int64_t floor_of(int64_t a, int64_t b) { return b == 0 ? 0 : a / b - (a % b < 0 ? 1 : 0); }

Tabulated combine_at_random(const Tabulated& a, const Tabulated& b, std::mt19937_64& random) {
  const auto c = static_cast<int64_t>(1 + random() % 6);
  const auto with = [&](const Expr& expr, const auto& value) {
    Tabulated result{expr, a.values};
    std::ranges::transform(a.values, b.values, result.values.begin(), value);
    return result;
  };
  const Expr& p = a.expr;
  const Expr& q = b.expr;
  using N = int64_t;
  switch (random() % 11) {
    case 0: return with(p + q, [](N x, N y) { return x + y; });
    case 1: return with(p - q, [](N x, N y) { return x - y; });
    case 2: return with(p * c - 3, [&](N x, N) { return x * c - 3; });
    case 3: return with((p + c / 2) / c, [&](N x, N) { return floor_of(x + c / 2, c); });
    case 4: return with((q - p) / c, [&](N x, N y) { return floor_of(y - x, c); });
    case 5: return with(p % c, [&](N x, N) { return x - floor_of(x, c) * c; });
    case 6: return with(min(p, q), [](N x, N y) { return std::min(x, y); });
    case 7: return with(max(p, c), [&](N x, N) { return std::max(x, c); });
    case 8: return with(p * (q % 5), [](N x, N y) { return x * (y - floor_of(y, 5) * 5); });
    case 9: return with(p / max(q, 0), [](N x, N y) { return floor_of(x, std::max<N>(y, 0)); });
    default: return with(select(p < q, p, c), [&](N x, N y) { return x < y ? x : c; });
  }
}

TEST(Extents, EveryAnswerAgreesWithTryingEachSize) {
  const auto sizes = all_sizes();
  std::vector<Tabulated> dims{{kH, {}}, {kW, {}}};
  for (const auto& size : sizes) {
    for (size_t k = 0; k < 2; ++k) dims[k].values.push_back(size[k]);
  }
  std::mt19937_64 random(1);
  ExtentTable table;
  std::map<std::vector<int64_t>, Expr> forms;
  for (int round = 0; round < 300; ++round) {
    std::vector<Tabulated> terms = dims;
    for (int step = 0; step < 6; ++step) {
      const Tabulated other = terms[random() % terms.size()];
      const auto& [expr, values] =
          terms.emplace_back(combine_at_random(terms[step + random() % 2], other, random));
      SCOPED_TRACE(to_string(expr));
      const auto [least, most] = std::ranges::minmax(values);
      ASSERT_TRUE(expr->range.min <= least && most <= expr->range.max);
      ASSERT_EQ(range_over_sizes(expr), (Range{least, most}));
      ASSERT_EQ(holds_always(expr <= other.expr),
                std::ranges::equal(values, other.values, std::less_equal()));
      const SizeOfDims peak = find_failure(expr < most).value_or(SizeOfDims());
      ASSERT_TRUE(same_extent(substitute(expr, peak.dims, peak.values), most));

      const Expr canonical = table.canonical(expr);
      ASSERT_EQ(forms.try_emplace(values, canonical).first->second, canonical);
      for (const Expr& form : {expr, settle(expr), canonical}) {
        for (size_t at = random() % 23; at < sizes.size(); at += 23)
          ASSERT_EQ(evaluate_extent(form, sizes[at]), values[at]) << to_string(form);
      }
    }
  }
}

}  // namespace
}  // namespace hone
