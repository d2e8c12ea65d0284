#include "compiler/loop/fit.h"

#include <cmath>
#include <numbers>
#include <numeric>

namespace hone::loop {
namespace {

constexpr int kPoints = 256;

using Column = std::vector<long double>;

long double dot(const Column& a, const Column& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0L);
}

}  // namespace

std::vector<double> fit_polynomial(RealFunction function, long double low, long double high, int terms,
                                   RealFunction weight) {
  // One column for each power, and a last one for the function.
  std::vector<Column> columns(terms + 1, Column(kPoints));
  for (int point = 0; point < kPoints; ++point) {
    const long double angle = std::numbers::pi_v<long double> * (point + 0.5L) / kPoints;
    const long double x = (low + high) / 2 + (high - low) / 2 * std::cos(angle);
    long double power = weight != nullptr ? weight(x) : 1;
    columns[terms][point] = power * function(x);
    for (int term = 0; term < terms; ++term, power *= x) columns[term][point] = power;
  }

  // Modified Gram-Schmidt leaves a triangle with ones on its diagonal.
  std::vector<Column> triangle(terms, Column(terms + 1));
  for (int row = 0; row < terms; ++row) {
    const long double length = dot(columns[row], columns[row]);
    for (int later = row + 1; later <= terms; ++later) {
      const long double share = triangle[row][later] = dot(columns[row], columns[later]) / length;
      for (int point = 0; point < kPoints; ++point) columns[later][point] -= share * columns[row][point];
    }
  }
  Column solution(terms);
  for (int row = terms - 1; row >= 0; --row) {
    solution[row] = triangle[row][terms];
    for (int later = row + 1; later < terms; ++later) solution[row] -= triangle[row][later] * solution[later];
  }
  return {solution.begin(), solution.end()};
}

}  // namespace hone::loop
