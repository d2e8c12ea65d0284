#include "compiler/schedules/gemm/winograd_guard.h"

#include "compiler/schedules/gemm/padding.h"

namespace hone {
namespace {

// White noise gives a ratio of 80. An outlier that just passes is 80 times the norm of a quiet window, whose
// output it then moves by under 1e-4 of its usual size.
constexpr double kMostEnergyRatio = 8192;

// Zeros have no scale of their own, and sparse images are full of them. They count as this, so that values up
// to about a hundred beside them take the quick way, and leave rounding errors of the usual size.
constexpr double kEnergyOfZeros = 64;

Expr sum_of_lanes(Expr vector) {
  for (int half = vector->type.lanes / 2; half > 0; half /= 2)
    vector = slice_lanes(vector, 0, half) + slice_lanes(vector, half, half);
  return vector;
}

}  // namespace

Expr WinogradGuard::core_at(const Expr& across, int64_t half) const {
  return offset(cores_, (2 * across + half) * vector_.lanes, size_of(vector_.dtype));
}

void WinogradGuard::start() {
  if (has_quadrants())
    cores_ = b_.allocate(2 * transforms_.points() * vector_.lanes * size_of(vector_.dtype), "cores");
}

void WinogradGuard::start_column() {
  rows_.resize(has_quadrants() ? 4 : 0);
  for (Expr& row : rows_) row = b_.declare(real(0, vector_), "energy");
}

void WinogradGuard::see(const std::vector<Expr>& column) {
  for (size_t k = 0; k < rows_.size(); ++k) b_.assign(rows_[k], fma(column[k + 1], column[k + 1], rows_[k]));
}

void WinogradGuard::end_column(const Expr& across) {
  for (int64_t half = 0; 2 * half < std::ssize(rows_); ++half)
    b_.store(core_at(across, half), rows_[2 * half] + rows_[2 * half + 1]);
}

Expr WinogradGuard::margin(const Factor& factor) {
  // Along each axis, the first point holds the even pixels and the last the odd ones. In a square of 2x2
  // those are differences, which would miss a flat region so large that the sums overflow.
  const int64_t last = transforms_.points() - 1;
  std::vector<int64_t> points{0, last, last * (last + 1), last * (last + 2)};
  if (!has_quadrants()) points.push_back(last + 2);
  const Expr energy = b_.declare(real(0, vector_), "energy");
  for_each_vector(b_, task_.inputs[0].type.shape[1], {vector_.lanes}, [&](const std::vector<Lanes>& group) {
    Expr own;
    for (const int64_t point : points) {
      const Expr value = b_.let(factor(point, group[0]));
      own = own.defined() ? fma(value, value, own) : value * value;
    }
    b_.assign(energy, energy + own);
  });
  const Expr whole = b_.let(sum_of_lanes(energy));
  if (!has_quadrants()) return whole * real(0);  // NaN unless it is finite.

  // A NaN is in `whole`, and so in the first quadrant's margin, which the minimum keeps.
  const Shape& shape = task_.output.type.shape;
  Expr least;
  for (const int64_t down : {0, 1}) {
    for (const int64_t across : {0, 1}) {
      const Expr core = load(vector_, core_at(2 * across + 1, down), false) +
                        load(vector_, core_at(2 * across + 2, down), false);
      const Expr quiet = sum_of_lanes(core);
      const Expr own =
          fma(select(equal(quiet, 0), real(kEnergyOfZeros), quiet), real(kMostEnergyRatio), -whole);
      const Expr has_outputs = corner_[1] + 2 * down < shape[2] && corner_[2] + 2 * across < shape[3];
      least = least.defined() ? select(has_outputs, min(least, own), least) : own;
    }
  }
  return least;
}

std::vector<Expr> WinogradGuard::plain_row(const Expr& down, const Memory& data, const Expr& zeros,
                                           const WinogradWeights& packing, const Expr& weights) {
  const Expr channels = task_.inputs[0].type.shape[1];
  std::vector<Expr> sums(transforms_.outputs());
  for (Expr& sum : sums) sum = b_.declare(real(0, vector_), "plain");
  b_.loop("tap", 0, 3, [&](const Expr& row) {
    std::vector<Expr> pixels;
    for (int64_t across = 0; across < transforms_.points(); ++across) {
      const Indices at{corner_[0], 0, corner_[1] + down + row, corner_[2] + across};
      pixels.push_back(b_.let(pixel_or_zeros(task_, data, at, zeros), "pixel"));
    }
    b_.loop("channel", 0, channels, [&](const Expr& channel) {
      const std::vector<Expr> taps = packing.row_of_taps(weights, channels, channel, row, vector_);
      for (size_t across = 0; across < sums.size(); ++across) {
        Expr sum = sums[across];
        for (size_t tap = 0; tap < taps.size(); ++tap) {
          const Expr address = offset(pixels[across + tap], channel, size_of(vector_.dtype));
          sum = fma(load({vector_.dtype}, address, false), taps[tap], sum);
        }
        b_.assign(sums[across], sum);
      }
    });
  });
  return sums;
}

}  // namespace hone
