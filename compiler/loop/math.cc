#include "compiler/loop/math.h"

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "compiler/loop/fit.h"
#include "compiler/loop/gates.h"
#include "support/error.h"

namespace hone::loop {
namespace {

using Long = long double;
using Coefficients = std::vector<double>;

constexpr Long kLn2 = std::numbers::ln2_v<Long>;
constexpr Long kHalfPi = std::numbers::pi_v<Long> / 2;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

struct Format {
  DType bits;
  int64_t mantissa;
  int64_t bias;
  double erf_end;         // From here on erf rounds to 1.
  Coefficients expm1;     // (e^r - 1) / r, for |r| up to ln(2) / 2.
  Coefficients log;       // 2 atanh(s) / s, in s * s.
  Coefficients log_erfc;  // ln(erfc(a)) / a
};

Format make_format(DType bits, int64_t mantissa, int64_t bias, double erf_end, int expm1_terms, int log_terms,
                   int erfc_terms) {
  const auto expm1 = [](Long r) { return std::expm1(r) / r; };
  const auto log = [](Long square) { return 2 * std::atanh(std::sqrt(square)) / std::sqrt(square); };
  const auto log_erfc = [](Long a) {
    return (a < 1 ? std::log1p(-std::erf(a)) : std::log(std::erfc(a))) / a;
  };
  const auto effect_on_erf = [](Long a) { return a * std::erfc(a) / std::erf(a); };
  return {bits,
          mantissa,
          bias,
          erf_end,
          fit_polynomial(expm1, -0.35L, 0.35L, expm1_terms),
          fit_polynomial(log, 0, 0.03L, log_terms),
          fit_polynomial(log_erfc, 0, erf_end, erfc_terms, effect_on_erf)};
}

const Format& format_of(const Expr& x) {
  static const Format kSingle = make_format(DType::int32, 23, 127, 4, 6, 4, 9);
  static const Format kDouble = make_format(DType::int64, 52, 1023, 6, 12, 8, 22);
  return x->type.dtype == DType::float32 ? kSingle : kDouble;
}

Expr like(const Expr& x, Long value) { return real(static_cast<double>(value), x->type); }
Expr magnitude(const Expr& x) { return apply(Op::abs, {x}); }

Expr polynomial(const Coefficients& coefficients, const Expr& x) {
  Expr total = like(x, coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;) total = fma(total, x, like(x, coefficients[i]));
  return total;
}

// `value`, negated if the sign bit of `sign` is set.
Expr times_sign(const Expr& value, const Expr& sign) {
  const DType bits = format_of(value).bits;
  const Expr top = integer(static_cast<int64_t>(uint64_t{1} << (8 * size_of(bits) - 1)), {bits});
  return bitcast(value->type.dtype,
                 apply(Op::bit_xor, {bitcast(bits, value), apply(Op::bit_and, {bitcast(bits, sign), top})}));
}

// x = n ln(2) + rest. `power` is 2^(n + shift), or 0 where that has the least exponent.
struct Reduced {
  Expr rest;
  Expr power;
};

Reduced reduce_by_ln2(const Expr& x, int64_t shift, bool precisely) {
  const Format& format = format_of(x);
  // Adding this rounds to a whole number, and leaves the biased exponent in the low bits.
  const Expr magic = like(x, std::ldexp(1.5, static_cast<int>(format.mantissa)) + format.bias + shift);
  const Expr shifted = fma(x, like(x, 1 / kLn2), magic);
  const Expr n = shifted - magic;
  const Expr high = like(x, -kLn2);
  Expr rest = fma(n, high, x);
  if (precisely) rest = fma(n, like(x, -kLn2 - high->real), rest);
  const Expr exponent = apply(Op::shift_left, {bitcast(format.bits, shifted), format.mantissa});
  return {rest, bitcast(x->type.dtype, exponent)};
}

Expr exp(const Expr& x) {
  const Format& format = format_of(x);
  const Expr bounded = min(max(x, like(x, (1 - format.bias) * kLn2)), like(x, (format.bias + 1.25L) * kLn2));
  // Half the power and twice the polynomial, since 2^n itself overflows just below the largest results.
  const auto [rest, half_power] = reduce_by_ln2(bounded, -1, true);
  Coefficients doubled{2};
  for (const double coefficient : format.expm1) doubled.push_back(2 * coefficient);
  return polynomial(doubled, rest) * half_power;
}

// 1 - e^x for x in -50..0, which keeps its precision near 0.
Expr one_minus_exp(const Expr& x) {
  const auto [rest, power] = reduce_by_ln2(x, 0, false);
  return fma(-(power * rest), polynomial(format_of(x).expm1, rest), 1 - power);
}

Expr erf(const Expr& x) {
  const Format& format = format_of(x);
  const Expr a = min(magnitude(x), like(x, format.erf_end));
  return times_sign(one_minus_exp(a * polynomial(format.log_erfc, a)), x);
}

Expr tanh(const Expr& x) {
  const Expr gap = one_minus_exp(min(magnitude(x), 20) * -2);
  return times_sign(gap / (2 - gap), x);
}

Expr log(const Expr& x) {
  const Format& format = format_of(x);
  const DType dtype = x->type.dtype;
  // x = 2^n m, with m between the square roots of a half and of two.
  const double root = std::numbers::sqrt2 / 2;
  const int64_t least = dtype == DType::float32 ? std::bit_cast<int32_t>(static_cast<float>(root))
                                                : std::bit_cast<int64_t>(root);
  const Expr bits = bitcast(format.bits, x);
  const Expr n = apply(Op::shift_right, {bits - least, format.mantissa});
  const Expr m = bitcast(dtype, bits - apply(Op::shift_left, {n, format.mantissa}));
  const Expr s = (m - 1) / (m + 1);
  const Expr finite = fma(cast(dtype, n), like(x, kLn2), s * polynomial(format.log, s * s));
  const Expr normal = like(
      x, dtype == DType::float32 ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min());
  return select(x >= normal, select(x < like(x, kInfinity), finite, x),
                select(x > -normal, like(x, -kInfinity), like(x, kNan)));
}

// The rest are computed in float64.

Expr pow(const Expr& x, const Expr& y) {
  const auto is_whole = [](const Expr& value) { return equal(apply(Op::floor, {value}), value); };
  const Expr size = select(equal(magnitude(x), 1) && equal(y, y), like(x, 1), exp(y * log(magnitude(x))));
  const Expr odd = is_whole(y) && !is_whole(y * like(y, 0.5));
  const Expr complex = x < 0 && x > like(x, -kInfinity) && !is_whole(y);
  return select(equal(y, 0) || equal(x, 1), like(x, 1),
                select(complex, like(x, kNan), select(odd, times_sign(size, x), size)));
}

// sin(x + quarter_turns * pi / 2)
Expr sine(const Expr& x, int64_t quarter_turns) {
  static const Coefficients kSine = fit_polynomial(
      [](Long square) { return std::sin(std::sqrt(square)) / std::sqrt(square); }, 0, 0.62L, 8);
  static const Coefficients kCosine =
      fit_polynomial([](Long square) { return std::cos(std::sqrt(square)); }, 0, 0.62L, 8);
  const auto high = static_cast<double>(kHalfPi);
  const Expr n = apply(Op::round, {x * like(x, 1 / kHalfPi)});
  // The cosine of the nearest double to a quarter turn is what that double lacks.
  const Expr rest = fma(n, like(x, -std::cos(Long{high})), fma(n, like(x, -high), x));
  const Expr turned = n + quarter_turns;
  const Expr quadrant = turned - apply(Op::floor, {turned * like(x, 0.25)}) * 4;
  const Expr value = select(equal(quadrant, 1) || equal(quadrant, 3), polynomial(kCosine, rest * rest),
                            rest * polynomial(kSine, rest * rest));
  return min(max(select(quadrant < 2, value, -value), -1), 1);
}

}  // namespace

bool is_transcendental(Op op) { return op >= Op::exp && op <= Op::pow; }

Expr expand_transcendental(Op op, const std::vector<Expr>& operands, int vector_bytes) {
  const DType dtype = operands[0]->type.dtype;
  const bool wide = dtype == DType::float64 || op == Op::pow || op == Op::sin || op == Op::cos;
  const int lanes = std::max(operands.front()->type.lanes, operands.back()->type.lanes);
  const auto widened = [&](const Expr& x) {
    return broadcast(cast(wide ? DType::float64 : DType::float32, x), lanes);
  };
  const Expr x = widened(operands[0]);
  if (has_gate_table(op, x->type, vector_bytes)) return cast(dtype, gate_by_table(op, x));
  switch (op) {
    case Op::logistic: return cast(dtype, like(x, 1) / (exp(-x) + 1));
    case Op::normal_cdf:
      return cast(dtype, fma(erf(x * like(x, std::numbers::sqrt2 / 2)), like(x, 0.5), like(x, 0.5)));
    case Op::exp: return cast(dtype, exp(x));
    case Op::log: return cast(dtype, log(x));
    case Op::erf: return cast(dtype, erf(x));
    case Op::tanh: return cast(dtype, tanh(x));
    case Op::sin: return cast(dtype, sine(x, 0));
    case Op::cos: return cast(dtype, sine(x, 1));
    case Op::pow: return cast(dtype, pow(x, widened(operands[1])));
    default: throw failure("internal error: that operation is not transcendental");
  }
}

}  // namespace hone::loop
