// A rescale evaluates round(sum of x * factor + offset) in int32 fixed point. A "step" is one unit of the
// quantised result. The first of these methods that fits in 32 bits is used:
//
// 1. `by_shifting`, for one term whose factors are powers of two: add a bias and shift right.
//    x * 0.25 is x with 2 fraction bits.
// 2. `exactly`, for factors with few significant bits: multiply exactly, then shift right.
//    x * 0.75 is 3 * x with 2 fraction bits.
// 3. `nearly`: round the factors. Bytes are multiplied in 32 bits, and wider integers use the upper half of a
//    64-bit product. For a byte, x * 0.3 becomes (x * 1258291 + 2^21) >> 22.
//
// Methods 1 and 2 meet exact ties, and round them to even as ONNX does. In method 3 a tie is as rare as a
// float's own rounding error, and is rounded up.
#include "compiler/passes/fixed_point.h"

#include <algorithm>
#include <cmath>

#include "compiler/eval/interpreter.h"
#include "compiler/graph/functions.h"
#include "compiler/graph/shapes.h"

namespace hone {
namespace {

constexpr double kRoom = 0x1p31;  // An int32's magnitude must stay below this.
constexpr int kMostBits = 22;     // The most fraction bits.
// The fewest fraction bits for a byte's factor. They keep the product's error within 1/500 of a step.
constexpr int kBitsOfBytes = 16;
// The fewest fraction bits at which methods 1 and 2 may round the offset.
constexpr int kBitsOfOffset = 8;
constexpr double kByteBound = 255;

Tensor each(const Tensor& values, const std::function<double(double)>& function) {
  Tensor result(DType::float64, values.shape());
  std::ranges::transform(values.elements<double>(), result.elements<double>().begin(), function);
  return result;
}

Tensor shifted(const Tensor& values, int bits) {
  return each(values, [&](double value) { return std::ldexp(value, bits); });
}

bool all(const Tensor& values, bool (*test)(double)) {
  return std::ranges::all_of(values.elements<double>(), test);
}
bool is_whole(double value) { return value == std::rint(value); }
bool is_power_of_two(double value) { return value > 0 && value == std::ldexp(1, std::ilogb(value)); }
double logarithm(double power) { return std::ilogb(power); }

// The magnitude that the value can reach, with the rounding and the zero point.
double reach_of(const Linear& value, int64_t zero_point) {
  double reach = largest(value.offset) + std::abs(static_cast<double>(zero_point)) + 1;
  for (const Linear::Term& term : value.terms) reach += term.bound * largest(term.factor);
  return reach;
}

// The most fraction bits that an int32 has room for, in a number of magnitude `reach`.
int spare_bits(double reach) { return std::min(kMostBits, 30 - std::ilogb(reach)); }

// The upper half of (x << before) * (factor * 2^(32 + bits - before)) is x * factor, with `bits` fraction
// bits. This returns the largest bits - before that keeps the second operand within 2^30. Any further bits
// must come from shifting x.
int bits_without_shift(const Tensor& factor) { return -3 - std::ilogb(std::max(largest(factor), 0x1p-30)); }

Expr shift_right(const Expr& value, const Expr& bits) { return apply(Op::shift_right, {value, bits}); }

// Builds a rescale's formula and operands. Each method returns the rounded result before clipping, or nothing
// if the method does not apply or fit.
class Rescale {
 public:
  Rescale(Rewriter& g, int64_t zero_point) : g_(g), zero_point_(zero_point) {}

  std::optional<Expr> by_shifting(const Linear& value) {
    const Tensor& factor = value.terms[0].factor;
    if (value.terms.size() > 1 ||
        !all(factor, [](double k) { return is_power_of_two(k) && k < 1 && k >= 0x1p-29; }))
      return {};
    const Tensor bias = compute("div", value.offset, factor);
    if (!all(bias, is_whole) && largest(factor) > std::ldexp(1, -kBitsOfOffset)) return {};
    if (value.terms[0].bound + largest(bias) + largest(compute("div", real_scalar(1), factor)) >= kRoom)
      return {};
    const Expr sum = biased(value.terms[0].integers, bias);
    return to_even(sum, each(factor, [](double k) { return -logarithm(k); }));
  }

  std::optional<Expr> exactly(const Linear& value) {
    const int most = spare_bits(reach_of(value, 0));
    const auto fits = [&](int bits) {
      return std::ranges::all_of(
          value.terms, [&](const Linear::Term& term) { return all(shifted(term.factor, bits), is_whole); });
    };
    int bits = 0;
    while (bits < most && !(fits(bits) && all(shifted(value.offset, bits), is_whole))) ++bits;
    if (most < 0 || !fits(bits) || (bits < kBitsOfOffset && !all(shifted(value.offset, bits), is_whole)))
      return {};
    Expr sum = constant(shifted(value.offset, bits));
    for (const Linear::Term& term : value.terms) {
      const Tensor times = shifted(term.factor, bits);
      const Expr x = operand(term.integers);
      sum = sum + (all(times, is_power_of_two) ? apply(Op::shift_left, {x, constant(each(times, logarithm))})
                                               : x * constant(times));
    }
    return bits == 0 ? sum + constant(zero_point_) : to_even(sum, real_scalar(bits));
  }

  std::optional<Expr> nearly(Linear value) {
    Linear bytes{.offset = real_scalar(0)};
    std::vector<Linear::Term> wide;
    for (const Linear::Term& term : value.terms)
      (term.bound <= kByteBound ? bytes.terms : wide).push_back(term);
    const int byte_bits = spare_bits(reach_of(wide.empty() ? value : bytes, zero_point_));
    if (!bytes.terms.empty() && byte_bits < kBitsOfBytes) return {};
    if (wide.empty()) return rounded(sum_of_bytes(bytes, byte_bits), value.offset, byte_bits);

    // As much of the offset as possible is added before the multiplication, as an integer bias, where it can
    // be folded with the accumulator's other constants.
    const Tensor bias = each(compute("div", value.offset, wide[0].factor), [&](double steps) {
      return std::abs(steps) < std::min(kRoom / 4, kRoom - 1 - wide[0].bound) ? std::rint(steps) : 0;
    });
    value.offset = compute("sub", value.offset, compute("mul", bias, wide[0].factor));
    wide[0].bound += largest(bias);

    // Truncating a single product does not change how it rounds. In a sum the truncation errors add up, so
    // more fraction bits are needed.
    const int wanted = value.terms.size() == 1 ? 4 : 8;
    int bits = bytes.terms.empty() ? kMostBits : byte_bits;
    for (const Linear::Term& term : wide) {
      const int unshifted = bits_without_shift(term.factor);
      const int longest_shift = std::max(0, 30 - std::ilogb(term.bound));
      bits = std::min({bits, std::max(unshifted, wanted), unshifted + longest_shift});
    }
    bits = std::min(bits, spare_bits(reach_of(value, zero_point_)));
    if (bits < wanted - 2) return {};

    Expr sum = integer(0, {DType::int32});
    for (const Linear::Term& term : wide) {
      Expr x = &term == wide.data() ? biased(term.integers, bias) : operand(term.integers);
      const int before = std::max(0, bits - bits_without_shift(term.factor));
      if (before > 0) x = apply(Op::shift_left, {x, before});
      sum = sum + apply(Op::multiply_high, {x, constant(shifted(term.factor, 32 + bits - before))});
    }
    if (!bytes.terms.empty()) sum = sum + shift_right(sum_of_bytes(bytes, byte_bits), byte_bits - bits);
    return rounded(sum, value.offset, bits);
  }

  NodeId finish(const Expr& formula) { return g_.add(op::Elementwise{kRescale, formula}, inputs_); }

 private:
  Expr operand(NodeId id) {
    inputs_.push_back(id);
    return cast(DType::int32, argument(std::ssize(inputs_) - 1, g_[id].type.dtype));
  }

  NodeId add_whole(const Tensor& values) {
    const Tensor whole = each(values, [](double value) { return std::rint(value); });
    const std::span<double> all = whole.elements<double>();
    Tensor stored(DType::int32,
                  std::ranges::count(all, all[0]) == whole.size() ? std::vector<int64_t>() : whole.shape());
    for (int64_t i = 0; i < stored.size(); ++i) stored.set_real(i, all[i]);
    return g_.add_constant(stored);
  }

  // The bias is added by a separate node, so that it can be folded with a GEMM's zero-point correction.
  Expr biased(NodeId id, const Tensor& bias) {
    const NodeId wide = g_.add(cast_function(g_[id].type.dtype, DType::int32), {id});
    return operand(g_.add_function("add", {wide, add_whole(bias)}));
  }

  Expr constant(const Tensor& values) { return operand(add_whole(values)); }
  Expr constant(int64_t value) { return constant(real_scalar(static_cast<double>(value))); }

  Expr sum_of_bytes(const Linear& bytes, int bits) {
    Expr sum = integer(0, {DType::int32});
    for (const Linear::Term& term : bytes.terms) {
      const Expr x = operand(term.integers);
      sum = sum + x * constant(shifted(term.factor, bits));
    }
    return sum;
  }

  Expr rounded(const Expr& sum, const Tensor& offset, int bits) {
    const Expr total = sum + constant(each(offset, [&](double steps) {
                         return std::ldexp(steps + static_cast<double>(zero_point_) + 0.5, bits);
                       }));
    return shift_right(total, constant(bits));
  }

  Expr to_even(const Expr& sum, const Tensor& bits) {
    const Expr shift = constant(bits);
    const Expr almost_half = constant(each(bits, [](double count) { return std::exp2(count - 1) - 1; }));
    const Expr steps =
        shift_right(sum + almost_half + apply(Op::bit_and, {shift_right(sum, shift), 1}), shift);
    return steps + constant(zero_point_);
  }

  Rewriter& g_;
  int64_t zero_point_;
  std::vector<NodeId> inputs_;
};

}  // namespace

double largest(const Tensor& values) {
  double most = 0;
  for (const double value : values.elements<double>())
    most = std::isnan(value) ? INFINITY : std::max(most, std::abs(value));
  return most;
}

Tensor real_scalar(double value) {
  Tensor tensor(DType::float64, {});
  tensor.set_real(0, value);
  return tensor;
}

Tensor compute(std::string_view function, const Tensor& a, const Tensor& b) {
  return evaluate(define(function_named(function, DType::float64), {type_of(a), type_of(b)}), {a, b});
}

Replacement add_rescale(Rewriter& g, const Linear& value, int64_t zero_point, Range range, DType to) {
  if (value.terms.empty() || !std::isfinite(reach_of(value, 0))) return {};
  Rescale rescale(g, zero_point);
  std::optional<Expr> steps = rescale.by_shifting(value);
  if (!steps) steps = rescale.exactly(value);
  if (!steps) steps = rescale.nearly(value);
  return steps ? Replacement(rescale.finish(saturate(*steps, range, to))) : Replacement();
}

}  // namespace hone
