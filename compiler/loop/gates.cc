// Both gates are symmetric: 1 - tail(|x|) for positive x, and tail(|x|) for negative. The tail is fitted in
// 16 pieces. |x| is mapped onto 1..16, where a float's exponent and top two mantissa bits select the piece:
// 1..1.25, 1.25..1.5, and so on up to 14..16. So the pieces are shortest near 0, where the tail bends most.
#include "compiler/loop/gates.h"

#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "compiler/loop/fit.h"

namespace hone::loop {
namespace {

constexpr int kPieces = 16;
constexpr int kTerms = 6;
constexpr int kShift = 21;               // Leaves the exponent and the first two bits of the mantissa.
constexpr double kInsideLastPiece = 15;  // The last piece runs from 14 to 16.

struct Table {
  double scale;  // |x| is mapped to 1 + scale * |x|.
  std::array<std::vector<float>, kTerms> coefficients;
};

// The last piece starts at |x| = `end`, and treats the tail as 0.
Table make_table(RealFunction tail, double end) {
  const auto start_of = [](int piece) { return std::ldexp(1 + piece % 4 / 4.0, piece / 4); };
  Table table{(start_of(kPieces - 1) - 1) / end, {}};
  table.coefficients.fill(std::vector<float>(kPieces));
  for (int piece = 0; piece + 1 < kPieces; ++piece) {
    const std::vector<double> fitted = fit_polynomial(tail, (start_of(piece) - 1) / table.scale,
                                                      (start_of(piece + 1) - 1) / table.scale, kTerms);
    const uint32_t entry = (std::bit_cast<uint32_t>(static_cast<float>(start_of(piece))) >> kShift) % kPieces;
    for (int term = 0; term < kTerms; ++term)
      table.coefficients[term][entry] = static_cast<float>(fitted[term]);
  }
  return table;
}

}  // namespace

bool has_gate_table(Op op, Type type, int vector_bytes) {
  return (op == Op::logistic || op == Op::normal_cdf) && type == Type{DType::float32, kPieces} &&
         vector_bytes >= kPieces * size_of(type.dtype);
}

Expr gate_by_table(Op op, const Expr& x) {
  static const Table kLogistic = make_table([](long double a) { return 1 / (1 + std::exp(a)); }, 15.5);
  static const Table kNormal =
      make_table([](long double a) { return std::erfc(a / std::numbers::sqrt2) / 2; }, 5.2);
  const Table& table = op == Op::logistic ? kLogistic : kNormal;
  const Expr a = min(apply(Op::abs, {x}), real((kInsideLastPiece - 1) / table.scale));
  const Expr entry = apply(Op::shift_right, {bitcast(DType::int32, fma(a, real(table.scale), 1)), kShift});
  Expr tail = lookup(table.coefficients.back(), entry);
  for (int term = kTerms - 2; term >= 0; --term) tail = fma(tail, a, lookup(table.coefficients[term], entry));
  return select(x > 0, 1 - tail, tail);
}

}  // namespace hone::loop
