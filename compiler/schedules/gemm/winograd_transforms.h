// Inside this folder: Winograd's minimal filtering along one axis, for a window of three taps.
//
// Data and taps are read as polynomials, and evaluated at `points()` points: 0, pairs +a and -a, and
// infinity. One product at each point then gives `outputs` results, where the plain sum takes three for each.
#pragma once

#include <vector>

#include "compiler/expr/expr.h"

namespace hone {

class WinogradTransforms {
 public:
  explicit WinogradTransforms(int64_t outputs);  // 2 or 4.

  int64_t outputs() const { return points() - 2; }
  int64_t points() const { return 2 * std::ssize(pairs_) + 2; }

  // From `points()` neighbouring data to their factor at each point.
  std::vector<Expr> of_data(const std::vector<Expr>& data) const;
  // What a tap counts for in the weights' factor at a point.
  double of_tap(int64_t point, int64_t tap) const;
  // A window has three taps, so its factors at the first, the second and the last point give any other:
  // scale * (second + first * the first + last * the last).
  struct Blend {
    double first;
    double last;
    double scale;
  };
  Blend blend_of(int64_t point) const;
  // The other way: what the factor at the first (0), the second (1) or the last point (2) counts for in a
  // tap.
  double share_in_tap(int64_t tap, int64_t factor) const;
  // From the product at each point to the results.
  std::vector<Expr> of_products(const std::vector<Expr>& products) const;

 private:
  std::vector<double> pairs_;
};

}  // namespace hone
