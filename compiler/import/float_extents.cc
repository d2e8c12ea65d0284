// Each float is modelled as a fraction: an extent over a constant. So int64(floor(float(n) * 1.5)) becomes 3
// * n / 2. That is exact while the denominators are powers of two and the numerators fit in a float.
//
// Otherwise the floats round, and may just miss an integer that the fraction hits: 10 * 1.3f is 13, but 90 *
// 1.3f is just under 117. So the float expression is evaluated at every size, and the sizes are split into
// intervals. Each interval uses whichever form matches the floats there: the fraction itself, or the fraction
// nudged slightly down or up.
#include "compiler/import/float_extents.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "compiler/eval/interpreter.h"
#include "compiler/expr/extents.h"
#include "compiler/expr/rewrite.h"

namespace hone {
namespace {

constexpr int64_t kMostExact = int64_t{1} << 24;  // Integers up to this are exact in float32.
constexpr int64_t kMostSizes = int64_t{1} << 22;
constexpr int64_t kMostRuns = 64;

struct Fraction {
  Expr numerator;
  int64_t denominator = 1;
};

// A fraction whose denominator is an extent that is always positive.
struct Ratio {
  Expr numerator;
  Expr denominator;
};

// The simplest fraction that rounds to the constant, by continued fractions.
std::optional<Fraction> of_constant(const Expr& constant) {
  std::pair<double, double> earlier{0, 1};
  std::pair<double, double> latest{1, 0};
  double rest = constant->real;
  while (std::isfinite(rest)) {
    earlier = std::exchange(latest, {std::floor(rest) * latest.first + earlier.first,
                                     std::floor(rest) * latest.second + earlier.second});
    const auto [above, below] = latest;
    if (std::max(std::abs(above), below) > kMostExact) break;
    if (real(above / below, constant->type)->real == constant->real)
      return Fraction{static_cast<int64_t>(above), static_cast<int64_t>(below)};
    rest = 1 / (rest - std::floor(rest));
  }
  return {};
}

// Whether a min or max has a bound that no exact fraction reaches, as the unused side of a one-sided clip
// has.
bool is_idle_clip(const Expr& node) {
  return (node->op == Op::min && node->args[1]->real > kMostExact) ||
         (node->op == Op::max && node->args[1]->real < -kMostExact);
}

class FractionReader {
 public:
  // With a nudge of -1 or 1, each value is moved slightly down or up before it is rounded to an integer.
  explicit FractionReader(int64_t nudge) : nudge_(nudge) {}

  bool is_exact() const { return exact_; }

  std::optional<Expr> whole_part(const Expr& value) {
    visit(value, [&](const Expr& node) { read(node); });
    const std::optional<Ratio> x = to_round(value);
    if (!x) return {};
    const auto& [above, below] = *x;
    return settle(select(above < 0, -(-above / below), above / below));
  }

 private:
  Fraction nudged(const Fraction& x) const {
    return nudge_ == 0 || x.denominator == 1 ? x : Fraction{x.numerator * 2 + nudge_, x.denominator * 2};
  }

  // The node as a ratio, if it divides one known fraction by another that is always positive.
  std::optional<Ratio> quotient_in(const Expr& node) const {
    const auto operands = node->op == Op::div ? operands_of(node) : std::nullopt;
    if (!operands) return {};
    const auto& [a, b] = *operands;
    if (!holds_always(b.numerator > 0)) return {};
    return Ratio{a.numerator * b.denominator, b.numerator * a.denominator};
  }

  // A ratio with the same floor and ceiling as the float `value`. A quotient of small extents qualifies:
  // unless it is an integer, it is too far from one for the division's rounding error to reach it.
  std::optional<Ratio> to_round(const Expr& value) const {
    if (const auto found = fractions_.find(value); found != fractions_.end()) {
      const Fraction x = nudged(found->second);
      return Ratio{x.numerator, x.denominator};
    }
    const std::optional<Ratio> x = size_of(value->type.dtype) >= 4 ? quotient_in(value) : std::nullopt;
    return x && holds_always(max(x->numerator, -x->numerator) + x->denominator < kMostExact) ? x
                                                                                             : std::nullopt;
  }

  void read(const Expr& node) {
    const DType dtype = node->type.dtype;
    const std::optional<Fraction> x = is_float(dtype) ? fraction_of(node) : std::nullopt;
    if (!x || x->denominator > kMostExact) return;
    fractions_[node] = *x;
    const Range range = x->numerator->range;
    exact_ = exact_ && size_of(dtype) >= 4 && std::has_single_bit(static_cast<uint64_t>(x->denominator)) &&
             range.min >= -kMostExact && range.max <= kMostExact;
  }

  // The fractions of the node's last two operands, or of its only operand twice.
  std::optional<std::pair<Fraction, Fraction>> operands_of(const Expr& node) const {
    if (node->args.empty()) return {};
    const auto a = fractions_.find(node->args[node->args.size() == 3 ? 1 : 0]);
    const auto b = fractions_.find(node->args.back());
    if (a == fractions_.end() || b == fractions_.end()) return {};
    return std::pair(a->second, b->second);
  }

  std::optional<Fraction> fraction_of(const Expr& node) const {
    if (node->op == Op::constant) return of_constant(node);
    if (node->op == Op::cast && node->args[0]->type == Type{}) return Fraction{node->args[0]};
    if (is_idle_clip(node) && fractions_.contains(node->args[0])) return fractions_.at(node->args[0]);
    if (node->op == Op::floor || node->op == Op::ceil) {
      const std::optional<Ratio> x = to_round(node->args[0]);
      if (!x) return {};
      const auto& [above, below] = *x;
      return Fraction{node->op == Op::floor ? above / below : ceil_div(above, below)};
    }
    const auto operands = operands_of(node);
    if (!operands) return {};
    const auto& [a, b] = *operands;
    const int64_t common = std::lcm(a.denominator, b.denominator);
    const Expr left = a.numerator * (common / a.denominator);
    const Expr right = b.numerator * (common / b.denominator);
    const int64_t divisor = b.numerator.as_integer().value_or(0);
    switch (node->op) {
      case Op::cast: return a;
      case Op::neg: return Fraction{-left, common};
      case Op::abs: return Fraction{max(left, -left), common};
      case Op::round: return Fraction{nearest_to(nudged(a))};
      case Op::add:
      case Op::sub:
      case Op::min:
      case Op::max: return Fraction{apply(node->op, {left, right}), common};
      case Op::mul: return Fraction{a.numerator * b.numerator, a.denominator * b.denominator};
      case Op::div:
        if (divisor < 1 || divisor > kMostExact) return whole_quotient(node);
        return Fraction{a.numerator * b.denominator, a.denominator * divisor};
      case Op::select: {
        const std::optional<Expr> condition = condition_of(node->args[0]);
        return condition ? std::optional(Fraction{select(*condition, left, right), common}) : std::nullopt;
      }
      default: return {};
    }
  }

  std::optional<Fraction> whole_quotient(const Expr& node) const {
    const std::optional<Ratio> x = quotient_in(node);
    const std::optional<Expr> whole = x ? divide_exactly(x->numerator, x->denominator) : std::nullopt;
    return whole ? std::optional(Fraction{*whole}) : std::nullopt;
  }

  // Ties go to even.
  static Expr nearest_to(const Fraction& x) {
    const Expr is_odd = x.numerator / x.denominator % 2;
    return (x.numerator * 2 + x.denominator - 1 + is_odd) / (x.denominator * 2);
  }

  std::optional<Expr> condition_of(const Expr& condition) const {
    const std::vector<Expr>& args = condition->args;
    // x == x is the test for NaN, and a ratio is never NaN.
    if (condition->op == Op::equal && args[0] == args[1] && to_round(args[0])) return boolean(true);
    const auto operands = operands_of(condition);
    if (!operands) return is_extent(select(condition, 1, 0)) ? std::optional(condition) : std::nullopt;
    const auto& [a, b] = *operands;
    return apply(condition->op, {a.numerator * b.denominator, b.numerator * a.denominator});
  }

  int64_t nudge_;
  bool exact_ = true;
  std::unordered_map<Expr, Fraction, ExprHash> fractions_;
};

// Evaluates an int64 expression at every value of its only dimension, in ascending order.
Tensor values_of(const Expr& value, const Expr& dim) {
  Definition definition;
  definition.add(map_stage({dim->range.max - dim->range.min + 1}, [&](const Indices& i) {
    return substitute(value, {dim}, {i[0] + dim->range.min});
  }));
  return evaluate(definition, {});
}

// Builds a piecewise expression, greedily taking the candidate that matches the floats for the longest
// interval of sizes.
std::optional<Expr> fit(const Expr& value, const Expr& dim, const std::vector<Expr>& candidates) {
  const Tensor wanted = values_of(cast(DType::int64, value), dim);
  std::vector<Tensor> found;
  found.reserve(candidates.size());
  for (const Expr& candidate : candidates) found.push_back(values_of(candidate, dim));
  Expr joined;
  for (int64_t start = 0, runs = 0; start < wanted.size(); ++runs) {
    std::vector<int64_t> ends(found.size(), start);
    for (size_t k = 0; k < found.size(); ++k) {
      while (ends[k] < wanted.size() && found[k].integer_at(ends[k]) == wanted.integer_at(ends[k])) ++ends[k];
    }
    const auto longest = std::ranges::max_element(ends);
    if (*longest == start || runs == kMostRuns) return {};
    const Expr& next = candidates[longest - ends.begin()];
    joined = start == 0 ? next : select(dim < dim->range.min + start, joined, next);
    start = *longest;
  }
  return joined;
}

std::optional<Expr> fit_along_its_dimension(const Expr& value) {
  const std::vector<Expr> dims = dimensions_in(value);
  if (dims.size() != 1 || dims[0]->range.min < -kMostSizes || dims[0]->range.max > kMostSizes) return {};
  std::vector<Expr> candidates;
  for (const int64_t nudge : {0, -1, 1}) {
    if (const std::optional<Expr> candidate = FractionReader(nudge).whole_part(value))
      candidates.push_back(*candidate);
  }
  return candidates.empty() ? std::nullopt : fit(value, dims[0], candidates);
}

}  // namespace

std::optional<Expr> whole_part_of(const Expr& value) {
  FractionReader reader(0);
  std::optional<Expr> plain = reader.whole_part(value);
  if (!plain || reader.is_exact()) return plain;
  if (dimensions_in(value).size() == 1) return fit_along_its_dimension(value);

  // With several dimensions, the floats may still depend on just one extent, such as past + n. Treat that
  // extent as the dimension.
  Expr extent = 0;
  visit(value, [&](const Expr& node) {
    if (node->op == Op::cast && is_float(node->type.dtype) && node->args[0]->type == Type{})
      extent = node->args[0];
  });
  const Expr stand_in = dimension("extent", -1, range_over_sizes(extent));
  const std::optional<Expr> fitted = fit_along_its_dimension(substitute(value, {extent}, {stand_in}));
  return fitted ? std::optional(substitute(*fitted, {stand_in}, {extent})) : std::nullopt;
}

}  // namespace hone
