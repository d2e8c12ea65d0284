#include "compiler/import/onnx/exact_arithmetic.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace hone::onnx_import {
namespace {

using Arguments = const std::vector<Expr>&;

Expr magnitude(const Expr& x) { return apply(Op::abs, {x}); }

// Whether the exponent is a constant whose values `dtype` represents exactly.
bool fits(const Value& exponent, DType dtype) {
  const std::optional<Tensor> given = exponent.writer().constant_of(exponent.id());
  if (!given) return false;
  Tensor narrowed(dtype, {});
  for (int64_t i = 0; i < given->size(); ++i) {
    if (!is_float(dtype) && !(std::abs(given->real_at(i)) < 0x1p63)) return false;
    narrowed.set_real(0, given->real_at(i));
    if (narrowed.real_at(0) != given->real_at(i)) return false;
  }
  return true;
}

// The number of low bits that may be set in an integer exponent.
int bits_of(const Value& exponent) {
  const std::optional<Tensor> given = exponent.writer().constant_of(exponent.id());
  if (!given) return static_cast<int>(8 * size_of(exponent.dtype()));
  uint64_t all = 0;
  for (int64_t i = 0; i < given->size(); ++i) all |= static_cast<uint64_t>(given->integer_at(i));
  return static_cast<int>(std::bit_width(all));
}

// Exponentiation by squaring, which wraps around on overflow as a chain of Mul would. A negative exponent
// gives 1 / power, truncated to an integer.
Expr integer_power(const Expr& base, const Expr& exponent, int bits) {
  const DType word = size_of(base->type.dtype) == 8 ? DType::uint64 : DType::uint32;
  Expr square = cast(word, base);
  Expr power = integer(1, {word});
  for (int bit = 0; bit < bits; ++bit, square = square * square) {
    const Expr mask = integer(static_cast<int64_t>(uint64_t{1} << bit), {DType::uint64});
    power =
        select(equal(apply(Op::bit_and, {cast(DType::uint64, exponent), mask}), 0), power, power * square);
  }
  const Expr result = select(exponent >= 0 || equal(magnitude(base), 1), cast(base->type.dtype, power), 0);
  return require(Requirement::nonzero_divisor, exponent >= 0 || !equal(base, 0), result);
}

// An integer base to a float exponent. pow is inexact, so a fractional power is nudged up before truncation:
// 27^(1/3) must be 3, not 2.
Expr power_by_float(const Expr& base, const Expr& exponent) {
  const Expr x = cast(DType::float64, base);
  const Expr y = cast(DType::float64, exponent);
  const Expr is_whole = equal(apply(Op::floor, {y}), y) && magnitude(y) < real(0x1p63);
  const Expr rough = select(equal(y, real(0.5)), apply(Op::sqrt, {x}),
                            apply(Op::pow, {x, y}) * real(1 + 1e-13, {DType::float64}));
  return select(is_whole, integer_power(base, cast(DType::int64, y), 64),
                cast(base->type.dtype, require_number(rough)));
}

// `size` modulo `divisor`, both positive float64. Each step subtracts a multiple of the divisor exactly, with
// an FMA, and shortens the remaining quotient by 50 bits.
Expr reduced_by(Expr size, const Expr& divisor, int steps) {
  for (int step = 0; step < steps; ++step) {
    const Expr whole = apply(Op::floor, {size / divisor});
    size = select(equal(whole, 0), size, fma(-whole, divisor, size));
  }
  return select(size < 0, size + divisor, size);
}

// C's fmod, computed in float64 for operands of type `stored`. A quotient of two float64 can reach 2^2098,
// which overflows, so x is first reduced modulo y * 2^1400 and then modulo y * 2^700.
Expr float_remainder(const Expr& x, const Expr& y, DType stored) {
  Expr size = magnitude(x);
  if (stored == DType::float64) {
    const Expr scale = real(0x1p700, {DType::float64});
    size = reduced_by(reduced_by(size, magnitude(y) * scale * scale, 15), magnitude(y) * scale, 15);
  }
  size = reduced_by(size, magnitude(y), stored == DType::float64 ? 15 : stored == DType::float32 ? 6 : 1);
  return select(x < 0, -size, select(x > 0, size, x * size));
}

}  // namespace

Value import_pow(const Call& c) {
  const DType dtype = c[0].dtype();
  if (dtype == DType::boolean || c[1].dtype() == DType::boolean)
    throw bad_input("it takes numbers, not bool");
  if (is_float(dtype)) {
    const DType common = c[1].dtype() == dtype || fits(c[1], dtype) ? dtype : DType::float64;
    return cast(call("pow", {cast(c[0], common), cast(c[1], common)}), dtype);
  }
  const Value exponent = is_float(c[1].dtype()) && fits(c[1], DType::int64) ? cast(c[1], DType::int64) : c[1];
  return map("integer_pow", {c[0], exponent}, [&](Arguments x) {
    return is_float(exponent.dtype()) ? power_by_float(x[0], x[1])
                                      : integer_power(x[0], x[1], bits_of(exponent));
  });
}

Value import_mod(const Call& c) {
  if (!is_float(c[0].dtype())) return call(c.flag("fmod") ? "remainder" : "mod", {c[0], c[1]});
  const Value rest = map("fmod", {cast(c[0], DType::float64), cast(c[1], DType::float64)}, [&](Arguments x) {
    const Expr truncated = float_remainder(x[0], x[1], c[0].dtype());
    return c.flag("fmod") ? truncated
                          : select((truncated < 0 && x[1] > 0) || (truncated > 0 && x[1] < 0),
                                   truncated + x[1], truncated);
  });
  return cast(rest, c[0].dtype());
}

}  // namespace hone::onnx_import
