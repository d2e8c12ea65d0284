#include "compiler/schedules/gemm/winograd/transforms.h"

#include <cmath>

namespace hone {
namespace {

// The pairs 0.625 and 1.5 have half the rounding error of the usual 1 and 2.
std::vector<double> finite_points(int64_t points) {
  if (points == 8) return {0, 0.5, -0.5, 1, -1, 2, -2};
  if (points == 6) return {0, 0.625, -0.625, 1.5, -1.5};
  std::vector<double> whole{0, 1, -1, 2};
  whole.resize(points - 1);
  return whole;
}

Expr add_multiple(const Expr& total, double times, const Expr& value) {
  if (times == 0) return total;
  const bool is_real = is_float(value->type.dtype);
  const Expr factor = is_real ? real(times, value->type) : integer(std::llround(times), value->type);
  if (!total.defined()) return times == 1 ? value : value * factor;
  if (std::abs(times) == 1) return apply(times > 0 ? Op::add : Op::sub, {total, value});
  return is_real ? fma(value, factor, total) : total + value * factor;
}

// A linear combination of every `stride`-th value from `first` on. A factor of 1 goes first, which saves a
// multiplication.
Expr combination(const std::vector<double>& factors, const std::vector<Expr>& values, size_t first = 0,
                 size_t stride = 1, double divisor = 1) {
  Expr total;
  for (const bool ones : {true, false}) {
    for (size_t k = first; k < factors.size(); k += stride) {
      if ((factors[k] == divisor) == ones) total = add_multiple(total, factors[k] / divisor, values[k]);
    }
  }
  return total;
}

// Gauss-Jordan elimination. The matrices here need no pivoting.
std::vector<std::vector<double>> inverse_of(std::vector<std::vector<double>> rows) {
  const size_t size = rows.size();
  for (size_t row = 0; row < size; ++row) {
    rows[row].resize(2 * size);
    rows[row][size + row] = 1;
  }
  for (size_t pivot = 0; pivot < size; ++pivot) {
    const std::vector<double> own = rows[pivot];
    for (size_t row = 0; row < size; ++row) {
      const double times = (rows[row][pivot] - (row == pivot ? 1 : 0)) / own[pivot];
      for (size_t k = 0; k < 2 * size; ++k) rows[row][k] -= times * own[k];
    }
  }
  for (std::vector<double>& row : rows) row.erase(row.begin(), row.begin() + static_cast<int64_t>(size));
  return rows;
}

}  // namespace

bool WinogradTransforms::exist(int64_t outputs, int64_t taps, int64_t stride) {
  const int64_t points = outputs + (taps - 1) / stride;
  return taps == 1 || (stride > 1 ? points <= 5 : points == 4 || points == 6 || points == 8);
}

WinogradTransforms::WinogradTransforms(int64_t outputs, int64_t taps, int64_t stride, bool integers)
    : stride_(stride) {
  if (taps == 1) outputs = 1;
  const int64_t points = (outputs - 1) * stride + taps;
  if (integers) scale_ = points == 5 ? 6 : points == 4 ? 2 : 1;
  if (stride == 1) pairs_ = std::max<int64_t>(points - 2, 0) / 2;
  of_data_.assign(points, std::vector<double>(points));
  of_taps_.assign(points, std::vector<double>(taps));
  of_products_.assign(outputs, std::vector<double>(points));
  for (int64_t phase = 0; phase < std::min(stride, taps); ++phase) add_phase(phase);
  for (int64_t key = 0; key < taps; ++key) of_keys_.push_back(of_taps_[key_point(key)]);
  of_keys_ = inverse_of(of_keys_);
}

void WinogradTransforms::add_phase(int64_t phase) {
  const auto place = [&](int64_t k) { return k * stride_ + phase; };
  const int64_t own_taps = (taps() - phase + stride_ - 1) / stride_;
  const int64_t points = outputs() + own_taps - 1;
  if (own_taps == 1) {
    for (int64_t k = 0; k < points; ++k)
      of_data_[place(k)][place(k)] = of_taps_[place(k)][phase] = of_products_[k][place(k)] = 1;
    return;
  }
  const std::vector<double> finite = finite_points(points);
  for (int64_t point = 0; point < points; ++point) {
    const bool is_infinite = point == points - 1;
    // The product of x - p over the other finite points, by its coefficients and by its value here.
    const auto coefficient = [&](int64_t k) -> double& { return of_data_[place(point)][place(k)]; };
    coefficient(0) = 1;
    double value = 1;
    for (int64_t other = 0; other < points - 1; ++other) {
      if (other == point) continue;
      for (int64_t k = points - 1; k >= 0; --k)
        coefficient(k) = (k > 0 ? coefficient(k - 1) : 0) - finite[other] * coefficient(k);
      if (!is_infinite) value *= finite[point] - finite[other];
    }
    const auto power = [&](int64_t k, int64_t count) {
      return is_infinite ? (k == count - 1 ? 1 : 0) : std::pow(finite[point], k);
    };
    for (int64_t tap = 0; tap < own_taps; ++tap)
      of_taps_[place(point)][place(tap)] = static_cast<double>(scale_) * power(tap, own_taps) / value;
    for (int64_t output = 0; output < outputs(); ++output)
      of_products_[output][place(point)] = power(output, outputs());
  }
}

// With an even number of points, a and -a share the sums of the even and of the odd data.
std::vector<Expr> WinogradTransforms::of_data(const std::vector<Expr>& data) const {
  std::vector<Expr> factors;
  for (const std::vector<double>& row : of_data_) factors.push_back(combination(row, data));
  for (int64_t pair = 0; pair < pairs_ && points() % 2 == 0; ++pair) {
    const std::vector<double>& row = of_data_[2 * pair + 1];
    const double a = row[points() - 3];
    const Expr even = combination(row, data, 0, 2);
    const Expr odd = combination(row, data, 1, 2, a);
    factors[2 * pair + 1] = add_multiple(even, a, odd);
    factors[2 * pair + 2] = add_multiple(even, -a, odd);
  }
  return factors;
}

// The even outputs take the sum of the products at a and -a, and the odd ones their difference.
std::vector<Expr> WinogradTransforms::of_products(std::vector<Expr> products) const {
  for (int64_t pair = 0; pair < pairs_; ++pair) {
    const Expr plus = products[2 * pair + 1];
    products[2 * pair + 1] = plus + products[2 * pair + 2];
    products[2 * pair + 2] = apply(Op::sub, {plus, products[2 * pair + 2]});
  }
  std::vector<Expr> results;
  for (std::vector<double> row : of_products_) {
    for (int64_t pair = 0; pair < pairs_; ++pair) {
      row[2 * pair + 2] = 0;
      if (results.size() % 2 == 1) std::swap(row[2 * pair + 1], row[2 * pair + 2]);
    }
    results.push_back(combination(row, products));
  }
  return results;
}

double WinogradTransforms::share_in_point(int64_t point, int64_t key) const {
  double share = 0;
  for (int64_t tap = 0; tap < taps(); ++tap) share += of_tap(point, tap) * share_in_tap(tap, key);
  return share;
}

}  // namespace hone
