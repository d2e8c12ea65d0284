#include "compiler/schedules/gemm/winograd_transforms.h"

#include <cmath>
#include <span>

namespace hone {
namespace {

Expr add_multiple(const Expr& total, double times, const Expr& value) {
  if (std::abs(times) == 1) return times > 0 ? total + value : total - value;
  return fma(value, real(times, value->type), total);
}

// The sum of data[k] times the coefficient of x^k, in the product of x^2 - a^2 over all pairs but `skipped`.
Expr weigh(std::span<const Expr> data, const std::vector<double>& pairs, double skipped) {
  std::vector<double> coefficients{1};  // Of the even powers, highest first.
  for (const double a : pairs) {
    if (a == skipped) continue;
    coefficients.push_back(0);
    for (size_t k = coefficients.size(); k-- > 1;) coefficients[k] -= a * a * coefficients[k - 1];
  }
  const size_t degree = coefficients.size() - 1;
  Expr total = data[2 * degree];
  for (size_t k = 1; k <= degree; ++k) total = add_multiple(total, coefficients[k], data[2 * (degree - k)]);
  return total;
}

}  // namespace

// The pairs 0.625 and 1.5 have half the rounding error of the usual 1 and 2.
WinogradTransforms::WinogradTransforms(int64_t outputs)
    : pairs_(outputs == 2 ? std::vector{1.0} : std::vector{0.625, 1.5}) {}

std::vector<Expr> WinogradTransforms::of_data(const std::vector<Expr>& data) const {
  const std::span all(data);
  std::vector<Expr> factors{weigh(all, pairs_, 0)};
  for (const double a : pairs_) {
    const Expr even = weigh(all.subspan(2), pairs_, a);
    const Expr odd = weigh(all.subspan(1), pairs_, a);
    factors.insert(factors.end(), {add_multiple(even, a, odd), add_multiple(even, -a, odd)});
  }
  factors.push_back(weigh(all.subspan(1), pairs_, 0));
  return factors;
}

double WinogradTransforms::of_tap(int64_t point, int64_t tap) const {
  if (point == points() - 1) return tap == 2 ? 1 : 0;
  std::vector<double> finite{0};
  for (const double a : pairs_) finite.insert(finite.end(), {a, -a});
  double weight = std::pow(finite[point], tap);
  for (const double other : finite) weight /= other == finite[point] ? 1 : finite[point] - other;
  return weight;
}

WinogradTransforms::Blend WinogradTransforms::blend_of(int64_t point) const {
  const double scale = of_tap(point, 1) / of_tap(1, 1);
  return {(of_tap(point, 0) / scale - of_tap(1, 0)) / of_tap(0, 0), of_tap(point, 2) / scale - of_tap(1, 2),
          scale};
}

double WinogradTransforms::share_in_tap(int64_t tap, int64_t factor) const {
  const double in_first = factor == 0 ? 1 / of_tap(0, 0) : 0;
  const double in_last = factor == 2 ? 1 : 0;
  if (tap != 1) return tap == 0 ? in_first : in_last;
  return ((factor == 1 ? 1 : 0) - of_tap(1, 0) * in_first - of_tap(1, 2) * in_last) / of_tap(1, 1);
}

std::vector<Expr> WinogradTransforms::of_products(const std::vector<Expr>& products) const {
  std::vector<Expr> results(outputs());
  results.front() = products.front();
  results.back() = products.back();
  for (size_t pair = 0; pair < pairs_.size(); ++pair) {
    const Expr& plus = products[2 * pair + 1];
    const Expr& minus = products[2 * pair + 2];
    for (size_t k = 0; k < results.size(); ++k) {
      const Expr term = k % 2 == 0 ? plus + minus : plus - minus;
      const double power = std::pow(pairs_[pair], k);
      results[k] =
          results[k].defined() ? add_multiple(results[k], power, term) : term * real(power, term->type);
    }
  }
  return results;
}

}  // namespace hone
