// Winograd's minimal filtering along one axis: F(outputs, taps).
//
// Data and taps are read as polynomials, and evaluated at outputs + taps - 1 points, the last of which is
// infinity. One product at each point then gives all the outputs. F(4, 3) takes 6 where the plain sum
// takes 12.
//
// With a stride of 2, the even taps meet only the even data, and the odd taps the odd. Each of these phases
// is a filter of its own, and their points take turns. So 4 outputs of 3 taps take F(4, 2) and F(4, 1): 9
// points.
#pragma once

#include <algorithm>
#include <vector>

#include "compiler/expr/expr.h"

namespace hone {

class WinogradTransforms {
 public:
  // Of floats: with 4, 6 or 8 points, or at most 5 in a phase. An axis with one tap has no transform.
  static bool exist(int64_t outputs, int64_t taps, int64_t stride);
  // Integers have 4 or 5 points.
  WinogradTransforms(int64_t outputs, int64_t taps, int64_t stride, bool integers);

  int64_t outputs() const { return std::ssize(of_products_); }
  int64_t taps() const { return std::ssize(of_taps_[0]); }
  int64_t stride() const { return stride_; }
  int64_t points() const { return std::ssize(of_data_); }
  // The weights' transform is this many times too large, so that for integers it is whole numbers.
  int64_t scale() const { return scale_; }

  // From `points()` neighbouring data to their factor at each point.
  std::vector<Expr> of_data(const std::vector<Expr>& data) const;
  // What a tap counts for in the weights' factor at a point.
  double of_tap(int64_t point, int64_t tap) const { return of_taps_[point][tap]; }
  // From the product at each point to the outputs.
  std::vector<Expr> of_products(std::vector<Expr> products) const;

  // A window's factors at `taps()` key points, the first few and each phase's last, give its taps and other
  // factors.
  int64_t key_point(int64_t key) const {
    return key < std::max(taps() - stride_, stride_) ? key : points() - taps() + key;
  }
  double share_in_tap(int64_t tap, int64_t key) const { return of_keys_[tap][key]; }
  double share_in_point(int64_t point, int64_t key) const;

 private:
  using Matrix = std::vector<std::vector<double>>;

  void add_phase(int64_t phase);

  int64_t stride_;
  int64_t scale_ = 1;
  Matrix of_data_;
  Matrix of_taps_;
  Matrix of_products_;
  Matrix of_keys_;
  int64_t pairs_ = 0;  // Points 1 and 2 are a and -a, and so on for this many.
};

}  // namespace hone
