// Each function reduces its argument to a small interval, evaluates a polynomial there, and undoes the
// reduction. For example, exp(1) = 2^1 * e^0.307, because 1 = 1 * ln(2) + 0.307. The polynomials'
// coefficients are not tabulated: fit.h computes them on first use.
#include "compiler/loop/math.h"

#include <algorithm>
#include <array>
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

// x = n ln(2) + rest. The low bits of the integer `exponent` are n + shift, with the format's bias.
struct Reduced {
  Expr rest;
  Expr exponent;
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
  return {rest, bitcast(format.bits, shifted)};
}

// In the type of `x`. A biased exponent of 0 gives 0.
Expr power_of_two(const Expr& x, const Expr& biased_exponent) {
  return bitcast(x->type.dtype, apply(Op::shift_left, {biased_exponent, format_of(x).mantissa}));
}

Expr at_least_power(const Expr& x, int64_t least) { return max(x, like(x, least * kLn2)); }
Expr below_overflow(const Expr& x) { return min(x, like(x, (format_of(x).bias + 1.25L) * kLn2)); }

// e^rest * 2^shift
Expr exp_of_rest(const Expr& rest, int64_t shift) {
  Coefficients series{1};
  series.insert(series.end(), format_of(rest).expm1.begin(), format_of(rest).expm1.end());
  for (double& coefficient : series) coefficient = std::ldexp(coefficient, static_cast<int>(shift));
  return polynomial(series, rest);
}

// exp(x) = 2^n * e^rest. 2^n ranges from below the smallest denormal to beyond the largest float, so it is
// applied as two factors. If x is known to be at most 0, as in a softmax, one factor is enough: it is scaled
// up into the normal range, and the polynomial is scaled down to match.
Expr exp(const Expr& x) {
  const Format& format = format_of(x);
  const int64_t below_normal = format.mantissa + 1;
  const Expr bounded = at_least_power(x, -format.bias - below_normal);
  if (x->op == Op::min && x->args[1]->op == Op::constant && x->args[1]->real <= 0) {
    const auto [rest, exponent] = reduce_by_ln2(bounded, below_normal, true);
    return exp_of_rest(rest, -below_normal) * power_of_two(x, exponent);
  }
  const auto [rest, exponent] = reduce_by_ln2(below_overflow(bounded), format.bias, true);
  const Expr half = apply(Op::shift_right, {exponent, 1});
  return exp_of_rest(rest, 0) * power_of_two(x, half) * power_of_two(x, exponent - half);
}

// 1 / (1 + 2^(scale x)) in float32. With scale x = n + f, 2^f is approximated by a ratio of quadratics, (even
// + odd) / (even - odd). That ratio and the reciprocal then share a single division.
Expr gate_of_power(const Expr& x, Long scale) {
  static const Coefficients kEvenOverOdd =
      fit_polynomial([](Long square) { return std::sqrt(square) / std::tanh(std::sqrt(square) * kLn2 / 2); },
                     0, 0.25L, 2, [](Long square) { return std::sqrt(square); });
  const Format& format = format_of(x);
  const auto [low, high] = std::minmax({(1 - format.bias) / scale, (format.bias + 1) / scale});
  const Expr bounded = min(max(x, like(x, low)), like(x, high));
  const Expr magic = like(x, std::ldexp(1.5, static_cast<int>(format.mantissa)) + format.bias);
  const Expr shifted = fma(bounded, like(x, scale), magic);
  const Expr f = fma(bounded, like(x, scale), magic - shifted);
  const Expr even = fma(f, f, like(x, kEvenOverOdd[0] / kEvenOverOdd[1]));
  const Expr above = fma(f, like(x, 1 / kEvenOverOdd[1]), even);
  const Expr below = fma(f, like(x, -1 / kEvenOverOdd[1]), even);
  return below / fma(above, power_of_two(x, bitcast(format.bits, shifted)), below);
}

// The normal CDF in float32, as the logistic function of an odd polynomial. The polynomial is continued
// linearly where the result is almost 0 or 1.
Expr single_normal_cdf(const Expr& x) {
  constexpr Long kLastSquare = 30;
  static constexpr auto kTail = [](Long square) { return std::erfc(std::sqrt(square / 2)) / 2; };
  static const Coefficients kLogOdds = fit_polynomial(
      [](Long square) { return std::log2(kTail(square) / (1 - kTail(square))) / std::sqrt(square); }, 0,
      kLastSquare, 7, [](Long square) { return std::sqrt(square) * kTail(square) * (1 - kTail(square)); });
  return gate_of_power(x * polynomial(kLogOdds, min(x * x, like(x, kLastSquare))), 1);
}

// 1 - e^x for x in -50..0, which keeps its precision near 0.
Expr one_minus_exp(const Expr& x) {
  const auto [rest, exponent] = reduce_by_ln2(x, 0, false);
  const Expr power = power_of_two(x, exponent);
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
  const Expr is_denormal = x < like(x, std::ldexp(1, static_cast<int>(1 - format.bias)));
  const Expr normal = select(is_denormal, x * like(x, std::ldexp(1, static_cast<int>(format.mantissa))), x);
  const Expr bits = bitcast(format.bits, normal);
  const Expr n = apply(Op::shift_right, {bits - least, format.mantissa});
  const Expr m = bitcast(dtype, bits - apply(Op::shift_left, {n, format.mantissa}));
  const Expr s = (m - 1) / (m + 1);
  const Expr doublings = cast(dtype, select(is_denormal, n - format.mantissa, n));
  const Expr finite = fma(doublings, like(x, kLn2), s * polynomial(format.log, s * s));
  return select(x > 0, select(x < like(x, kInfinity), finite, x),
                select(equal(x, 0), like(x, -kInfinity), like(x, kNan)));
}

// pow, sin and cos are always computed in float64.

Expr pow(const Expr& x, const Expr& y) {
  const auto is_whole = [](const Expr& value) { return equal(apply(Op::floor, {value}), value); };
  const Expr size = select(equal(magnitude(x), 1) && equal(y, y), like(x, 1), exp(y * log(magnitude(x))));
  const Expr odd = is_whole(y) && !is_whole(y * like(y, 0.5));
  const Expr complex = x < 0 && x > like(x, -kInfinity) && !is_whole(y);
  return select(equal(y, 0) || equal(x, 1), like(x, 1),
                select(complex, like(x, kNan), select(odd, times_sign(size, x), size)));
}

// Reduces a large angle by Payne and Hanek's method. x / 2 pi is a sum of exact products with 48-bit digits
// of 1 / 2 pi, and each product's integer part is dropped at once. `stored` is x's original type, whose range
// decides how many digits are needed.
Expr within_a_few_turns(const Expr& x, DType stored) {
  constexpr int kDigitBits = 48;
  constexpr auto kDigits = std::to_array<uint64_t>(
      {0x28be60db9391, 0x054a7f09d5f4, 0x7d4d377036d8, 0xa5664f10e410, 0x7f9458eaf7ae, 0xf1586dc91b8e,
       0x909374b80192, 0x4bba82746487, 0x3f877ac72c4a, 0x69cfba208d7d, 0x4baed1213a67, 0x1c09ad17df90,
       0x4e64758e60d4, 0xce7d272117e2, 0xef7e4a0ec7fe, 0x25fff7816603, 0xfbcbc462d682, 0x9b47db4d9fb3,
       0xc9f2c26dd3d1, 0x8fd9a797fa8b, 0x5d49eeb1faf9, 0x7c5ecf41ce7d, 0xe294a4ba9afe});
  constexpr int kSplit = 500;  // The last digits' weights are too small for one float64.
  const auto fraction = [](const Expr& turns) { return turns - apply(Op::round, {turns}); };
  Expr turns = like(x, 0);
  for (int k = 0; k < (stored == DType::float64 ? std::ssize(kDigits) : 4); ++k) {
    const int shift = kDigitBits * k > kSplit ? kSplit : 0;
    const Expr scaled = x * like(x, std::ldexp(1, -shift));
    const Expr digit = like(x, std::ldexp(kDigits.at(k), shift - kDigitBits * (k + 1)));
    const Expr product = scaled * digit;
    turns = turns + (fraction(product) + fraction(fma(scaled, digit, -product)));
  }
  return turns * like(x, 4 * kHalfPi);
}

// sin(angle + quarter_turns * pi / 2)
Expr sine(const Expr& angle, int64_t quarter_turns, DType stored) {
  static const Coefficients kSine = fit_polynomial(
      [](Long square) { return std::sin(std::sqrt(square)) / std::sqrt(square); }, 0, 0.62L, 8);
  static const Coefficients kCosine =
      fit_polynomial([](Long square) { return std::cos(std::sqrt(square)); }, 0, 0.62L, 8);
  const auto high = static_cast<double>(kHalfPi);
  const Expr x = select(magnitude(angle) < like(angle, 1e9), angle, within_a_few_turns(angle, stored));
  const Expr n = apply(Op::round, {x * like(x, 1 / kHalfPi)});
  // `high` is pi / 2 rounded to a double, so cos(high) is the remainder pi / 2 - high.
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
    case Op::logistic: return cast(dtype, wide ? like(x, 1) / (1 + exp(-x)) : gate_of_power(x, -1 / kLn2));
    case Op::normal_cdf:
      if (!wide) return cast(dtype, single_normal_cdf(x));
      return cast(dtype, fma(erf(x * like(x, std::numbers::sqrt2 / 2)), like(x, 0.5), like(x, 0.5)));
    case Op::exp: return cast(dtype, exp(x));
    case Op::log: return cast(dtype, log(x));
    case Op::erf: return cast(dtype, erf(x));
    case Op::tanh: return cast(dtype, tanh(x));
    case Op::sin: return cast(dtype, sine(x, 0, dtype));
    case Op::cos: return cast(dtype, sine(x, 1, dtype));
    case Op::pow: return cast(dtype, pow(x, widened(operands[1])));
    default: throw failure("internal error: that operation is not transcendental");
  }
}

}  // namespace hone::loop
