// Index expressions are kept as sums of terms, sorted by hash, so equal polynomials are equal nodes. Division
// by a constant moves every multiple of the divisor out of the quotient, and uses ranges to fold what is
// left. With j in 0..31:
//
//   (64 * i + j + 33) / 32  =  2 * i + 1 + (j + 1) / 32
//   (64 * i + j + 32) / 32  =  2 * i + 1 + j / 32  =  2 * i + 1
//
// There is no remainder node: x % c is x - c * (x / c). Rules that need exact arithmetic apply only where the
// ranges show that nothing wraps around.
#include "compiler/expr/polynomial.h"

#include <algorithm>
#include <numeric>

#include "compiler/expr/node.h"
#include "compiler/expr/ranges.h"
#include "compiler/expr/rewrite.h"

namespace hone {
namespace {

// A product with more terms than this is left unexpanded: it is arithmetic on data, not an index.
constexpr size_t kMaxExpandedTerms = 256;

int64_t wrapping_add(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

int64_t wrapping_mul(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

// Whether the value depends only on dimensions and constants. This runs for every quotient, so it gives up,
// with false, on a large expression.
bool is_of_dimensions(const Expr& value) {
  constexpr size_t kMostNodes = 64;
  std::vector<const ExprNode*> nodes{value.node()};
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i]->op == Op::variable || nodes[i]->op == Op::element || nodes.size() > kMostNodes)
      return false;
    for (const Expr& arg : nodes[i]->args) nodes.push_back(arg.node());
  }
  return true;
}

// The term's divisor if it is a quotient by a constant, else 0.
int64_t divisor_of(const Expr& term) {
  return term->op == Op::floor_div ? term->args[1].as_integer().value_or(0) : 0;
}

Expr product_of(std::vector<Expr> factors) {
  if (factors.size() == 1) return factors[0];
  std::ranges::sort(factors, {}, [](const Expr& factor) { return factor->hash; });
  Range range{1, 1};
  for (const Expr& factor : factors) range = multiply_ranges(range, factor->range);
  return seal({.op = Op::product, .args = std::move(factors), .range = range});
}

Expr plain_quotient(const Expr& dividend, const Expr& divisor) {
  const bool is_known = divisor->range.min > 0 || is_of_dimensions(divisor);
  const Range range = is_known ? divide_ranges(dividend->range, divisor->range) : Range{};
  if (range.min == range.max) return range.min;
  return seal({.op = Op::floor_div, .args = {dividend, divisor}, .range = range});
}

// Splits `value` into divisor * whole + rest, where `whole` takes every term that the divisor divides.
std::pair<Expr, Expr> split_multiples(const Expr& value, int64_t divisor) {
  const Polynomial polynomial(value);
  const int64_t carried = floor_quotient(polynomial.constant(), divisor);
  Polynomial whole(carried);
  Polynomial rest(polynomial.constant() - carried * divisor);
  for (const auto& [term, coefficient] : polynomial.terms()) {
    if (coefficient % divisor == 0) {
      whole.add(term, coefficient / divisor);
    } else {
      rest.add(term, coefficient);
    }
  }
  return {whole.expr(), rest.expr()};
}

// Gives quotients of extents a canonical form: a nested quotient is merged into the outer one, and the
// dividend's first term is made positive. So ((h + 1) / 2 + 1) / 2 and -(-h / 4) are both (h + 3) / 4.
// Indices with loop variables are left alone, because their quotients must keep their form to cancel in an
// address.
std::optional<Expr> divide_extent(const Expr& extent, int64_t divisor) {
  const Polynomial polynomial(extent);
  if (polynomial.terms().empty() || !is_of_dimensions(extent)) return {};
  for (const auto& [term, coefficient] : polynomial.terms()) {
    const int64_t inner = divisor_of(term);
    if (inner <= 0 || inner >= kBound / divisor || (coefficient != 1 && coefficient != -1)) continue;
    const Expr own = coefficient == 1 ? term->args[0] : inner - 1 - term->args[0];
    const Expr merged = (extent - term * coefficient) * inner + own;
    if (is_bounded(multiply_ranges(extent->range, {inner, inner})) && is_bounded(merged->range))
      return divide_indices(merged, inner * divisor);
  }
  const Expr mirrored = divisor - 1 - extent;
  if (polynomial.terms()[0].coefficient > 0 || !is_bounded(mirrored->range)) return {};
  return -divide_indices(mirrored, divisor);
}

Expr divide_by_constant(const Expr& dividend, int64_t divisor) {
  const auto [whole, rest] = split_multiples(dividend, divisor);
  if (!is_bounded(rest->range)) return plain_quotient(dividend, divisor);

  // (x / a) / b is x / (a * b).
  if (const int64_t inner = divisor_of(rest); inner > 0 && inner < kBound / divisor)
    return whole + divide_indices(rest->args[0], inner * divisor);

  // (g * x + y) / (g * b) is x / b when y is in 0..g-1.
  const Polynomial terms(rest);
  for (const Polynomial::Term& term : terms.terms()) {
    const int64_t common = std::gcd(term.coefficient, divisor);
    if (common == 1) continue;
    const auto [coarse, fine] = split_multiples(rest, common);
    if (fine->range.min >= 0 && fine->range.max < common)
      return whole + divide_indices(coarse, divisor / common);
  }
  const std::optional<Expr> normal = divide_extent(rest, divisor);
  return whole + (normal ? *normal : plain_quotient(rest, divisor));
}

}  // namespace

void Polynomial::add(const Expr& expr, int64_t times) {
  if (expr->op != Op::constant && expr->op != Op::sum) {
    add_term(expr, times);
    return;
  }
  constant_ = wrapping_add(constant_, wrapping_mul(expr->integer, times));
  for (size_t i = 0; i < expr->args.size(); ++i)
    add_term(expr->args[i], wrapping_mul(expr->numbers[i], times));
}

void Polynomial::add_term(const Expr& value, int64_t coefficient) {
  auto place = std::ranges::lower_bound(terms_, value->hash, {}, [](const Term& t) { return t.value->hash; });
  if (place == terms_.end() || place->value != value) place = terms_.insert(place, {value, 0});
  place->coefficient = wrapping_add(place->coefficient, coefficient);
  if (place->coefficient == 0) terms_.erase(place);
}

Range Polynomial::range_term_by_term() const {
  Range range{constant_, constant_};
  for (const auto& [value, coefficient] : terms_) {
    range = add_ranges(range, multiply_ranges(value->range, {coefficient, coefficient}));
  }
  return range;
}

// Tightens `known` by writing each quotient x / c of an extent as the exact (x - r) / c, with r in 0..c-1.
// Then n - n / 2 is (n + r) / 2, in which n appears once, so interval arithmetic does not overestimate it.
Range Polynomial::range_without_rounding(Range known) const {
  constexpr int64_t kLargestScale = int64_t{1} << 24;
  if (terms_.size() < 2) return known;
  int64_t scale = 1;
  std::vector<Term> quotients;
  for (const Term& term : terms_) {
    const int64_t divisor = divisor_of(term.value);
    if (divisor <= 0 || divisor > kLargestScale / scale || !is_of_dimensions(term.value)) continue;
    scale = std::lcm(scale, divisor);
    quotients.push_back(term);
  }
  if (quotients.empty() || !is_bounded(multiply_ranges(known, {scale, scale}))) return known;
  Polynomial scaled(wrapping_mul(constant_, scale));
  for (const auto& [value, coefficient] : terms_) scaled.add(value, wrapping_mul(coefficient, scale));
  Range remainders{0, 0};
  for (const auto& [value, coefficient] : quotients) {
    const int64_t times = wrapping_mul(coefficient, scale / divisor_of(value));
    scaled.add(value, wrapping_mul(coefficient, -scale));
    scaled.add(value->args[0], times);
    remainders = add_ranges(remainders, multiply_ranges({1 - divisor_of(value), 0}, {times, times}));
  }
  const Range range = add_ranges(scaled.range_term_by_term(), remainders);
  if (!is_bounded(range)) return known;
  return {std::max(known.min, -floor_quotient(-range.min, scale)),
          std::min(known.max, floor_quotient(range.max, scale))};
}

// A remainder is kept as x - c * (x / c), so that the indices of a fused loop cancel in a dense address.
// Bounding its terms separately gives a wide range. Writing c * (x / c) as x - r, with r in 0..c-1, gives the
// tight one. With k such terms there are k! orders of rewriting them, so only so many are tried.
Range Polynomial::range() const {
  int rewrites_left = 4096;
  return range_within(rewrites_left);
}

Range Polynomial::range_within(int& rewrites_left) const {
  Range best = range_term_by_term();
  if (!is_bounded(best)) return best;
  for (const auto& [value, coefficient] : terms_) {
    const int64_t divisor = divisor_of(value);
    if (divisor <= 0 || coefficient % divisor != 0) continue;
    const int64_t times = coefficient / divisor;
    Polynomial rewritten = *this;
    rewritten.add(value, -coefficient);
    rewritten.add(value->args[0], times);
    if (rewritten.terms_.size() >= terms_.size()) continue;
    if (--rewrites_left < 0) break;
    const Range other = add_ranges(rewritten.range_within(rewrites_left),
                                   multiply_ranges({0, divisor - 1}, {-times, -times}));
    best = {std::max(best.min, other.min), std::min(best.max, other.max)};
  }
  return range_without_rounding(best);
}

Expr Polynomial::expr() const {
  if (terms_.empty()) return constant_;
  if (constant_ == 0 && terms_.size() == 1 && terms_[0].coefficient == 1) return terms_[0].value;
  ExprNode node{.op = Op::sum, .integer = constant_, .range = range()};
  for (const auto& [value, coefficient] : terms_) {
    node.args.push_back(value);
    node.numbers.push_back(coefficient);
  }
  return seal(std::move(node));
}

std::vector<Expr> factors_of(const Expr& term) {
  return term->op == Op::product ? term->args : std::vector{term};
}

Expr multiply_indices(const Expr& a, const Expr& b) {
  const Polynomial left(a);
  const Polynomial right(b);
  if (left.terms().size() * right.terms().size() > kMaxExpandedTerms) {
    return seal({.op = Op::mul, .args = {a, b}, .range = multiply_ranges(a->range, b->range)});
  }
  Polynomial result;
  result.add(b, left.constant());
  for (const auto& [x, x_times] : left.terms()) {
    result.add(x, wrapping_mul(x_times, right.constant()));
    for (const auto& [y, y_times] : right.terms()) {
      std::vector<Expr> factors = factors_of(x);
      for (const Expr& factor : factors_of(y)) factors.push_back(factor);
      result.add(product_of(std::move(factors)), wrapping_mul(x_times, y_times));
    }
  }
  return result.expr();
}

Expr divide_indices(const Expr& dividend, const Expr& divisor) {
  if (const std::optional<int64_t> constant = divisor.as_integer()) {
    if (*constant <= 0) return 0;
    if (*constant == 1) return dividend;
    if (const std::optional<int64_t> value = dividend.as_integer()) return floor_quotient(*value, *constant);
    if (is_bounded(dividend->range)) return divide_by_constant(dividend, *constant);
  } else if (divisor->range.min > 0 && is_bounded(dividend->range)) {
    if (const std::optional<Expr> exact = divide_exactly(dividend, divisor)) return *exact;
  }
  return plain_quotient(dividend, divisor);
}

Range range_of_difference(const Expr& a, const Expr& b) {
  if (!is_bounded(a->range) || !is_bounded(b->range)) return {};
  Polynomial difference(a);
  difference.add(b, -1);
  return difference.range();
}

}  // namespace hone
