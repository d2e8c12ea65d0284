#include "compiler/graph/quantized.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "support/error.h"

namespace hone {
namespace {

// 1.5 * 2^23. Adding it to a float of magnitude below 2^22 rounds that float to an integer, which can then be
// read from the low bits of the sum.
constexpr float kRounder = 3 << 22;

Expr centred(DType from, int64_t zero_point_position) {
  return cast(DType::int32, argument(0, from)) - argument(zero_point_position, DType::int32);
}

Expr flipped(const Expr& byte) {
  return bitcast(byte->type.dtype == DType::int8 ? DType::uint8 : DType::int8,
                 apply(Op::bit_xor, {byte, 128}));
}

}  // namespace

Range range_of(DType dtype) {
  const int64_t count = int64_t{1} << 8 * size_of(dtype);
  return is_signed_integer(dtype) ? Range{-count / 2, count / 2 - 1} : Range{0, count - 1};
}

void check_scale(double scale) {
  if (!std::isfinite(scale) || scale <= 0)
    throw bad_input(fmt::format("a scale must be finite and above zero, not {:g}", scale));
}

op::Elementwise quantize_function(DType to, Ties ties) {
  const Expr limit = real(1 << 20);
  const Expr quotient = require_number(argument(0, DType::float32) / argument(1, DType::float32));
  Expr steps = min(max(-limit, quotient), limit);
  if (ties == Ties::away_from_zero) {
    const Expr size = apply(Op::floor, {apply(Op::abs, {steps}) + real(std::nextafter(0.5F, 0.0F))});
    steps = select(steps < 0, -size, size);
  }
  const Expr shift = argument(2, DType::int32) - std::bit_cast<int32_t>(kRounder);
  return {"quantize", saturate(bitcast(DType::int32, steps + real(kRounder)) + shift, range_of(to), to)};
}

op::Elementwise dequantize_function(DType from) {
  return {"dequantize", cast(DType::float32, centred(from, 2)) * argument(1, DType::float32)};
}

op::Elementwise centre_function(DType from) { return {"centre", centred(from, 1)}; }

op::Elementwise flip_function(DType from) { return {"flip", flipped(argument(0, from))}; }

op::Elementwise table_function(DType from, DType to, std::vector<int64_t> entries) {
  const Expr byte = argument(0, from);
  return {"table", cast(to, table(std::move(entries), from == DType::int8 ? flipped(byte) : byte))};
}

Expr to_code(const Expr& value, double factor, DType to) {
  return cast(to, bitcast(DType::int32, fma(value, real(factor), real(kRounder))));
}

bool is_code(const Expr& formula) {
  if (formula->op != Op::cast || formula->args[0]->op != Op::bitcast) return false;
  const Expr& rounded = formula->args[0]->args[0];
  return rounded->op == Op::fma && rounded->args[2] == real(kRounder);
}

Expr saturate(const Expr& value, Range range, DType to) {
  if (to != DType::uint8 || value->type.dtype != DType::int32)
    return cast(to, min(max(value, range.min), range.max));
  const Expr raised = range.min > 0 ? max(value, range.min) : value;
  return clip_to_byte(range.max < 255 ? min(raised, range.max) : raised);
}

}  // namespace hone
