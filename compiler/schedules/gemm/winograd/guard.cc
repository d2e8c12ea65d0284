#include "compiler/schedules/gemm/winograd/guard.h"

#include <algorithm>

#include "compiler/schedules/vector/lanes.h"

namespace hone {
namespace {

// White noise gives a ratio of 9 in F(4x4, 3x3), and 16 in F(6x6, 3x3). An outlier that just passes moves a
// quiet output by under 1e-4 of its usual size.
constexpr double kMostRatio = 4096;
constexpr double kMostRatioOfLargeSquares = 256;

// Zeros have no scale of their own, and sparse images are full of them. They count as this, so that values up
// to about a hundred beside them take the quick way, and leave rounding errors of the usual size. A large
// square would leave several times that, so its zeros count as nothing.
constexpr double kEnergyOfZeros = 64;

Expr sum_of_lanes(Expr vector) {
  for (int half = vector->type.lanes / 2; half > 0; half /= 2)
    vector = slice_lanes(vector, 0, half) + slice_lanes(vector, half, half);
  return vector;
}

// With two outputs along each side, each depends only on the factors of its own window's pixels.
int64_t cores_along(const Squares::Side& side, const Squares& squares) {
  return squares.down.outputs() > 2 ? (side.outputs() + 1) / 2 : 0;
}

Expr sum_over_core(const Squares::Side& side, int64_t core, const std::function<Expr(int64_t)>& pixel) {
  const int64_t shared = side.taps() - side.stride();
  const int64_t first =
      shared < 1 ? 2 * core : (2 * core + 1) * side.stride() + std::max<int64_t>(shared - 2, 0) / 2;
  return shared > 1 ? pixel(first) + pixel(first + 1) : pixel(first);
}

}  // namespace

WinogradGuard::WinogradGuard(loop::Builder& b, const Squares& squares, Type vector)
    : b_(b),
      squares_(squares),
      vector_(vector),
      whole_(b.declare(real(0, vector), "energy")),
      cores_(b.allocate(squares.points() * vector.lanes * size_of(vector.dtype), "cores")),
      rows_(squares.down.points()) {}

Expr WinogradGuard::core_at(const Expr& across, int64_t down) const {
  return offset(cores_, (across * cores_along(squares_.down, squares_) + down) * vector_.lanes,
                size_of(vector_.dtype));
}

void WinogradGuard::start_column() {
  for (Expr& row : rows_) row = b_.declare(real(0, vector_), "energy");
}

void WinogradGuard::see(const std::vector<Expr>& column) {
  for (size_t k = 0; k < rows_.size(); ++k) b_.assign(rows_[k], fma(column[k], column[k], rows_[k]));
}

void WinogradGuard::end_column(const Expr& across) {
  for (int64_t core = 0; core < cores_along(squares_.down, squares_); ++core)
    b_.store(core_at(across, core),
             sum_over_core(squares_.down, core, [&](int64_t row) { return rows_[row]; }));
  Expr column = rows_[0];
  for (size_t k = 1; k < rows_.size(); ++k) column = column + rows_[k];
  b_.assign(whole_, whole_ + column);
}

Expr WinogradGuard::margin(const Squares::Corner& corner) {
  const Squares::Side& down = squares_.down;
  const Squares::Side& across = squares_.across;
  const bool is_large = squares_.is_large();
  const Expr whole = b_.let(sum_of_lanes(whole_));
  Expr least = whole * real(0);  // NaN unless it is finite, and the minimum keeps that.
  for (int64_t y = 0; y < cores_along(down, squares_); ++y) {
    for (int64_t x = 0; x < cores_along(across, squares_); ++x) {
      const Expr quiet = sum_of_lanes(
          sum_over_core(across, x, [&](int64_t column) { return load(vector_, core_at(column, y), false); }));
      const Expr own = fma(select(equal(quiet, 0), real(is_large ? 0 : kEnergyOfZeros), quiet),
                           real(is_large ? kMostRatioOfLargeSquares : kMostRatio), -whole);
      const Expr has_outputs = 2 * y < down.outputs_from(corner.y) && 2 * x < across.outputs_from(corner.x);
      least = select(has_outputs, min(least, own), least);
    }
  }
  return least;
}

}  // namespace hone
