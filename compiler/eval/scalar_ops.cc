#include "compiler/eval/scalar_ops.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "compiler/expr/simplify.h"
#include "support/error.h"
#include "support/small_float.h"

namespace hone {
namespace {

using Operands = std::span<const Column* const>;
using Bits = uint64_t;

Error meaningless(const Expr& node) { return failure("internal error: cannot interpret " + to_string(node)); }

template <typename In, typename Out, typename Function>
void each(const std::vector<In>& a, const std::vector<In>& b, std::span<Out> result, Function function) {
  for (size_t i = 0; i < result.size(); ++i) result[i] = static_cast<Out>(function(a[i], b[i]));
}

void round_to(DType dtype, std::span<double> values) {
  if (dtype == DType::float32) {
    for (double& value : values) value = static_cast<float>(value);
  } else if (dtype == DType::float16) {
    for (double& value : values) value = from_float16(to_float16(value));
  } else if (dtype == DType::bfloat16) {
    for (double& value : values) value = from_bfloat16(to_bfloat16(value));
  }
}

void compute_reals(const Expr& node, Operands operands, std::span<double> result) {
  const auto with = [&](auto function) {
    each(operands[0]->reals, operands.back()->reals, result, function);
  };
  switch (node->op) {
    case Op::add: return with(std::plus());
    case Op::sub: return with(std::minus());
    case Op::mul: return with(std::multiplies());
    case Op::div: return with(std::divides());
    case Op::min: return with([](double a, double b) { return b < a ? b : a; });
    case Op::max: return with([](double a, double b) { return b > a ? b : a; });
    case Op::neg: return with([](double a, double) { return -a; });
    case Op::abs: return with([](double a, double) { return std::abs(a); });
    case Op::sqrt: return with([](double a, double) { return std::sqrt(a); });
    case Op::floor: return with([](double a, double) { return std::floor(a); });
    case Op::ceil: return with([](double a, double) { return std::ceil(a); });
    case Op::round: return with([](double a, double) { return std::nearbyint(a); });
    case Op::exp: return with([](double a, double) { return std::exp(a); });
    case Op::log: return with([](double a, double) { return std::log(a); });
    case Op::erf: return with([](double a, double) { return std::erf(a); });
    case Op::tanh: return with([](double a, double) { return std::tanh(a); });
    case Op::logistic: return with([](double a, double) { return 1 / (1 + std::exp(-a)); });
    case Op::normal_cdf:
      return with([](double a, double) { return std::erfc(-a / std::numbers::sqrt2) / 2; });
    case Op::sin: return with([](double a, double) { return std::sin(a); });
    case Op::cos: return with([](double a, double) { return std::cos(a); });
    case Op::pow: return with([](double a, double b) { return std::pow(a, b); });
    case Op::fma:
      for (size_t i = 0; i < result.size(); ++i) {
        result[i] = std::fma(operands[0]->reals[i], operands[1]->reals[i], operands[2]->reals[i]);
      }
      return;
    default: throw meaningless(node);
  }
}

int64_t quotient(int64_t a, int64_t b, bool is_signed, bool down) {
  if (b == 0) return 0;
  if (!is_signed) return static_cast<int64_t>(static_cast<Bits>(a) / static_cast<Bits>(b));
  if (b == -1) return static_cast<int64_t>(-static_cast<Bits>(a));
  return a / b - (down && a % b < 0 ? 1 : 0);
}

void compute_integers(const Expr& node, Operands operands, std::span<int64_t> result) {
  const auto with = [&](auto function) {
    each(operands[0]->integers, operands.back()->integers, result, function);
  };
  const bool is_signed = is_signed_integer(node->type.dtype);
  const Bits width = 8 * size_of(node->type.dtype);
  const auto less = [=](int64_t a, int64_t b) {
    return is_signed ? a < b : static_cast<Bits>(a) < static_cast<Bits>(b);
  };
  switch (node->op) {
    case Op::add: return with([](Bits a, Bits b) { return a + b; });
    case Op::sub: return with([](Bits a, Bits b) { return a - b; });
    case Op::mul: return with([](Bits a, Bits b) { return a * b; });
    case Op::multiply_high: return with([](int64_t a, int64_t b) { return a * b >> 32; });
    case Op::clip_to_byte: return with([](int64_t a, int64_t) { return std::clamp<int64_t>(a, 0, 255); });
    case Op::table: return with([&](int64_t a, int64_t) { return node->numbers[a & 255]; });
    case Op::div: return with([=](int64_t a, int64_t b) { return quotient(a, b, is_signed, false); });
    case Op::floor_div: return with([=](int64_t a, int64_t b) { return quotient(a, b, is_signed, true); });
    case Op::min: return with([=](int64_t a, int64_t b) { return less(b, a) ? b : a; });
    case Op::max: return with([=](int64_t a, int64_t b) { return less(a, b) ? b : a; });
    case Op::neg: return with([](Bits a, Bits) { return -a; });
    case Op::abs: return with([=](Bits a, int64_t sign) { return less(sign, 0) ? -a : a; });
    case Op::bit_and: return with(std::bit_and());
    case Op::bit_or: return with(std::bit_or());
    case Op::bit_xor: return with(std::bit_xor());
    case Op::shift_left: return with([=](Bits a, Bits b) { return b < width ? a << b : 0; });
    case Op::shift_right:
      if (is_signed) return with([=](int64_t a, Bits b) { return a >> std::min(b, width - 1); });
      return with([=](Bits a, Bits b) { return b < width ? a >> b : 0; });
    case Op::sum:
    case Op::product:
      std::ranges::fill(result, node->op == Op::sum ? node->integer : 1);
      for (size_t k = 0; k < operands.size(); ++k) {
        const int64_t* term = operands[k]->integers.data();
        if (node->op == Op::sum) {
          const Bits times = node->numbers[k];
          for (size_t i = 0; i < result.size(); ++i) result[i] += times * term[i];
        } else {
          for (size_t i = 0; i < result.size(); ++i) result[i] *= static_cast<Bits>(term[i]);
        }
      }
      return;
    default: throw meaningless(node);
  }
}

void compare(const Expr& node, const Column& a, const Column& b, std::span<int64_t> result) {
  const DType dtype = node->args[0]->type.dtype;
  const auto with = [&](auto relation) {
    if (is_float(dtype)) return each(a.reals, b.reals, result, relation);
    if (is_signed_integer(dtype)) return each(a.integers, b.integers, result, relation);
    each(a.integers, b.integers, result, [&](Bits x, Bits y) { return relation(x, y); });
  };
  if (node->op == Op::less) return with(std::less());
  if (node->op == Op::less_equal) return with(std::less_equal());
  with(std::equal_to());
}

int64_t saturate(double value, DType dtype) {
  if (dtype == DType::boolean) return value != 0 ? 1 : 0;
  if (std::isnan(value)) return 0;
  const bool is_signed = is_signed_integer(dtype);
  const int bits = static_cast<int>(8 * size_of(dtype)) - (is_signed ? 1 : 0);
  const auto top = static_cast<int64_t>(~Bits{0} >> (64 - bits));
  if (value >= std::ldexp(1, bits)) return top;
  if (value <= (is_signed ? -std::ldexp(1, bits) : 0)) return is_signed ? -top - 1 : 0;
  return is_signed ? static_cast<int64_t>(value) : static_cast<int64_t>(static_cast<Bits>(value));
}

void convert(DType from, const Column& source, DType to, size_t count, Column& result) {
  for (size_t i = 0; i < count; ++i) {
    if (!is_float(to)) {
      result.integers[i] = is_float(from) ? saturate(source.reals[i], to) : source.integers[i];
    } else if (is_float(from)) {
      result.reals[i] = source.reals[i];
    } else {
      const int64_t whole = source.integers[i];
      const long double exact =
          from == DType::uint64 ? static_cast<long double>(static_cast<Bits>(whole)) : whole;
      result.reals[i] = to == DType::float32 ? static_cast<float>(exact) : static_cast<double>(exact);
    }
  }
}

void reinterpret(const Expr& node, const Column& source, size_t count, Column& result) {
  const DType from = node->args[0]->type.dtype;
  const DType to = node->type.dtype;
  if (from == DType::bfloat16 || to == DType::bfloat16) throw meaningless(node);
  for (size_t i = 0; i < count; ++i) {
    const int64_t bits = from == DType::float32 ? std::bit_cast<int32_t>(static_cast<float>(source.reals[i]))
                         : from == DType::float64 ? std::bit_cast<int64_t>(source.reals[i])
                         : from == DType::float16 ? to_float16(source.reals[i])
                                                  : source.integers[i];
    if (!is_float(to)) result.integers[i] = bits;
    if (to == DType::float16) result.reals[i] = from_float16(static_cast<uint16_t>(bits));
    if (to == DType::float32) result.reals[i] = std::bit_cast<float>(static_cast<int32_t>(bits));
    if (to == DType::float64) result.reals[i] = std::bit_cast<double>(bits);
  }
}

}  // namespace

void compute(const Expr& node, Operands operands, size_t count, Column& result) {
  const DType dtype = node->type.dtype;
  const std::span<double> reals(result.reals.data(), is_float(dtype) ? count : 0);
  const std::span<int64_t> integers(result.integers.data(), is_float(dtype) ? 0 : count);
  switch (node->op) {
    case Op::less:
    case Op::less_equal:
    case Op::equal: return compare(node, *operands[0], *operands[1], integers);
    case Op::select: {
      const auto chosen = [&](size_t i) { return operands[operands[0]->integers[i] != 0 ? 1 : 2]; };
      for (size_t i = 0; i < reals.size(); ++i) reals[i] = chosen(i)->reals[i];
      for (size_t i = 0; i < integers.size(); ++i) integers[i] = chosen(i)->integers[i];
      return;
    }
    case Op::require:
      if (std::count(operands[0]->integers.begin(), operands[0]->integers.begin() + count, 0) > 0) {
        throw bad_input(describe_breach(static_cast<Requirement>(node->integer)));
      }
      result = *operands[1];
      return;
    case Op::cast: convert(node->args[0]->type.dtype, *operands[0], dtype, count, result); break;
    case Op::bitcast: reinterpret(node, *operands[0], count, result); break;
    default:
      is_float(dtype) ? compute_reals(node, operands, reals) : compute_integers(node, operands, integers);
  }
  round_to(dtype, reals);
  const bool logical = dtype == DType::boolean && node->op != Op::cast;
  if (size_of(dtype) == 8 || logical) return;
  for (int64_t& value : integers) value = wrap_to(dtype, value);
}

}  // namespace hone
