// A float that nothing has rounded is a whole number over a power of two. So int64(floor(float(n) * 1.5)) is
// 3 * n / 2, as long as n's range keeps every step exact.
#include "compiler/import/float_extents.h"

#include <cmath>

#include "compiler/expr/rewrite.h"

namespace hone {
namespace {

constexpr int64_t kMostExact = int64_t{1} << 24;  // In float32.
constexpr int64_t kLargestDenominator = 1024;     // Of a constant.
constexpr int kDeepest = 12;  // Of nested arithmetic. A shared operand is walked once for each use.

// The denominator is a power of two.
struct Fraction {
  Expr numerator;
  int64_t denominator = 1;
};

std::optional<Fraction> of_number(double number) {
  for (int64_t denominator = 1; denominator <= kLargestDenominator; denominator *= 2) {
    const double scaled = number * static_cast<double>(denominator);
    if (scaled == std::floor(scaled) && std::abs(scaled) <= kMostExact)
      return Fraction{static_cast<int64_t>(scaled), denominator};
  }
  return {};
}

std::optional<Fraction> exact_fraction(const Expr& value, int depth);

std::optional<Fraction> fraction_of(const Expr& value, int depth) {
  if (value->op == Op::constant) return of_number(value->real);
  if (value->args.empty() || size_of(value->type.dtype) < 4) return {};
  if (value->op == Op::cast && value->args[0]->type == Type{}) return Fraction{value->args[0]};
  std::optional<Fraction> a = exact_fraction(value->args.front(), depth);
  const std::optional<Fraction> b = value->args.size() == 1 ? a : exact_fraction(value->args.back(), depth);
  if (!a || !b) return {};
  const int64_t both = a->denominator * b->denominator;
  const int64_t divisor = b->numerator.as_integer().value_or(0);
  switch (value->op) {
    case Op::cast: return a;
    case Op::floor: return Fraction{a->numerator / a->denominator};
    case Op::ceil: return Fraction{ceil_div(a->numerator, a->denominator)};
    case Op::add: return Fraction{a->numerator * b->denominator + b->numerator * a->denominator, both};
    case Op::sub: return Fraction{a->numerator * b->denominator - b->numerator * a->denominator, both};
    case Op::mul: return Fraction{a->numerator * b->numerator, both};
    case Op::div:
      if (divisor < 1 || (divisor & (divisor - 1)) != 0) return {};
      return Fraction{a->numerator * b->denominator, a->denominator * divisor};
    default: return {};
  }
}

std::optional<Fraction> exact_fraction(const Expr& value, int depth) {
  if (!is_float(value->type.dtype) || depth == 0) return {};
  const std::optional<Fraction> found = fraction_of(value, depth - 1);
  const bool exact = found && found->numerator->range.min >= 0 && found->numerator->range.max <= kMostExact &&
                     found->denominator <= kMostExact;
  return exact ? found : std::nullopt;
}

}  // namespace

Expr without_floats(const Expr& extent) {
  return rewrite(extent, [](const Expr& node) {
    const std::optional<Fraction> found =
        node->op == Op::cast && node->type == Type{} ? exact_fraction(node->args[0], kDeepest) : std::nullopt;
    return found ? found->numerator / found->denominator : node;
  });
}

}  // namespace hone
