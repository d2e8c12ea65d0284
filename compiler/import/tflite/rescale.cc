// LiteRT multiplies an int32 by a real factor in fixed point (MultiplyByQuantizedMultiplier), and rounds
// twice: once after multiplying by the 31-bit mantissa, and again after shifting right by the exponent. To
// match its bits, both roundings must be kept. For example, 0.25 has the mantissa 0.5 and a shift of 1. So 5
// becomes 2.5, which rounds to 3, and then 1.5, which rounds to 2, although 5 * 0.25 is nearer to 1.
#include "compiler/import/tflite/rescale.h"

#include <algorithm>
#include <cmath>

namespace hone::tflite_import {
namespace {

constexpr int kLargestExponent = 30;

Expr shift_right(const Expr& value, const Expr& bits) { return apply(Op::shift_right, {value, bits}); }

// The general form, valid for any int32. `mask` has the lowest `right` bits set. The second rounding takes
// ties away from zero.
Expr round_twice(const Expr& x, const Expr& mantissa, const Expr& right, const Expr& mask) {
  const Expr high = apply(Op::multiply_high, {x, mantissa});
  const Expr once = high + high + shift_right(apply(Op::bit_and, {shift_right(x * mantissa, 30), 3}) + 1, 1);
  const Expr half = shift_right(mask, 1) - shift_right(once, 31);
  return shift_right(once, right) - shift_right(half - apply(Op::bit_and, {once, mask}), 31);
}

void check_factor(double factor) {
  if (std::isnan(factor) || std::abs(factor) >= std::exp2(kLargestExponent))
    throw bad_input("its scales are too far apart");
}

}  // namespace

Multiplier::Multiplier(double factor) {
  check_factor(factor);
  mantissa = std::llround(std::ldexp(std::frexp(factor, &exponent), 31));
  if (mantissa == int64_t{1} << 31) {
    mantissa /= 2;
    ++exponent;
  }
  if (exponent < -31) mantissa = exponent = 0;
}

// Let h = floor(x * mantissa / 2^30), so that the first rounding is (h + 1) >> 1. If h fits in 32 bits, a
// further rounding shift by right > 0 merges with it, as (h + 1 + 2^right) >> (right + 1). Subtracting 2 from
// a negative h makes its ties round away from zero. If h may not fit, `round_twice` is used.
Value multiply(const Sums& sums, const std::vector<Multiplier>& multipliers, bool clips_negatives) {
  const int most_left = std::max(std::ranges::max(multipliers, {}, &Multiplier::exponent).exponent, 0);
  const bool fits = std::ldexp(sums.bound, most_left) < 0x1p29;
  std::vector<Value> operands{sums.value};
  // Adds a constant operand that holds `number` for each multiplier. A negative exponent is a right shift.
  const auto operand = [&](const std::function<double(double mantissa, int left, int right)>& number) {
    std::vector<double> numbers;
    for (const Multiplier& it : multipliers) {
      const bool vanishes = fits && it.exponent <= -30;
      numbers.push_back(vanishes ? number(0, 0, 0)
                                 : number(static_cast<double>(it.mantissa), std::max(it.exponent, 0),
                                          std::max(-it.exponent, 0)));
    }
    operands.push_back(add_numbers(sums.value.writer(), DType::int32, numbers, sums.axes_after_channels));
    return argument(std::ssize(operands) - 1, DType::int32);
  };
  const Expr mantissa = operand([](double value, int, int) { return value; });
  const Expr left =
      most_left > 0 ? operand([](double, int bits, int) { return bits; }) : integer(0, {DType::int32});
  const Expr x = argument(0, DType::int32);
  if (!fits) {
    const Expr right = operand([](double, int, int bits) { return bits; });
    const Expr steps = round_twice(apply(Op::shift_left, {x, left}), mantissa, right,
                                   operand([](double, int, int bits) { return std::exp2(bits) - 1; }));
    return add_node(op::Elementwise{kRescale, steps}, operands);
  }
  const Expr high = apply(Op::multiply_high, {apply(Op::shift_left, {x, left + 2}), mantissa});
  Expr total = high + operand([](double, int, int right) { return right > 0 ? std::exp2(right) + 1 : 1; });
  if (!clips_negatives)
    total = total + apply(Op::bit_and, {shift_right(high, 31),
                                        operand([](double, int, int right) { return right > 0 ? -2 : 0; })});
  const Expr steps = shift_right(total, operand([](double, int, int right) { return right + 1; }));
  return add_node(op::Elementwise{kRescale, steps}, operands);
}

// The mantissas are rounded up, so that a product which float64 would round to a tie also rounds away from
// zero.
Value multiply_once(const Sums& sums, const std::vector<double>& factors) {
  const int bits = std::min(60 - std::ilogb(sums.bound + 1), 52);
  std::vector<double> mantissas;
  std::vector<double> shifts;
  for (const double factor : factors) {
    check_factor(factor);
    shifts.push_back(std::clamp(bits - 1 - std::ilogb(std::max(factor, 0x1p-99)), 1, 62));
    mantissas.push_back(std::ceil(std::ldexp(factor, static_cast<int>(shifts.back()))));
  }
  const auto add = [&](const std::vector<double>& numbers) {
    return add_numbers(sums.value.writer(), DType::int64, numbers, sums.axes_after_channels);
  };
  return map(kRescale, {sums.value, add(mantissas), add(shifts)}, [](const std::vector<Expr>& x) {
    const Expr product = cast(DType::int64, x[0]) * x[1];
    const Expr half = apply(Op::shift_left, {1, x[2] - 1});
    return saturate(shift_right(product + half + shift_right(product, 63), x[2]), {-65536, 65536},
                    DType::int32);
  });
}

Range steps_between(const Operand& result, std::pair<double, double> limits) {
  const auto steps = [&](double limit) {
    return static_cast<int64_t>(std::clamp(
        static_cast<double>(result.zero_point()) + std::round(static_cast<float>(limit) / result.scale()),
        0.0, 255.0));
  };
  return {steps(limits.first), steps(limits.second)};
}

Value to_bytes(const Value& steps, const Operand& result, Range range) {
  return map("saturate", {steps},
             [&](const auto& x) { return saturate(x[0] + result.zero_point(), range, DType::uint8); });
}

Value rescale(const Sums& sums, const std::vector<Multiplier>& multipliers, const Operand& result,
              std::pair<double, double> limits) {
  const Range range = steps_between(result, limits);
  return to_bytes(multiply(sums, multipliers, range.min >= result.zero_point()), result, range);
}

Value look_up(const Value& bytes, const Operand& result, const std::function<double(int64_t)>& steps) {
  Integers entries(256);
  for (int64_t byte = 0; byte < 256; ++byte) {
    const double entry = steps(byte) + static_cast<double>(result.zero_point());
    entries[byte] = entry > 0 ? static_cast<int64_t>(std::min(entry, 255.0)) : 0;
  }
  return add_node(table_function(DType::uint8, DType::uint8, entries), {bytes});
}

}  // namespace hone::tflite_import
