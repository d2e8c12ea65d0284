#include "compiler/import/narrow_types.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/eval/interpreter.h"
#include "compiler/graph/functions.h"

namespace hone {
namespace {

using Form = NarrowType::Form;

constexpr auto kTypes = std::to_array<NarrowType>({
    {"bfloat16", Form::ieee, 16, 7, 127, 0x1.fep127},
    {"float8_e5m2", Form::ieee, 8, 2, 15, 57344},
    {"float8_e4m3fn", Form::finite, 8, 3, 7, 448},
    {"float8_e5m2fnuz", Form::unsigned_zero, 8, 2, 16, 57344},
    {"float8_e4m3fnuz", Form::unsigned_zero, 8, 3, 8, 240},
    {"float4_e2m1fn", Form::all_numbers, 4, 1, 1, 6},
    {"int4", Form::signed_integer, 4, 0, 0, 7},
    {"uint4", Form::unsigned_integer, 4, 0, 0, 15},
    {"int2", Form::signed_integer, 2, 0, 0, 1},
    {"uint2", Form::unsigned_integer, 2, 0, 0, 3},
});

constexpr int kFractionBits = 23;  // Of float32.
constexpr int kBias = 127;
constexpr int64_t kSign = 0x80000000;

Expr word(int64_t bits) { return integer(bits, {DType::uint32}); }
Expr masked(const Expr& bits, int64_t mask) { return apply(Op::bit_and, {bits, word(mask)}); }
Expr joined(const Expr& a, const Expr& b) { return apply(Op::bit_or, {a, b}); }
Expr shifted(const Expr& bits, int left) {
  return apply(left < 0 ? Op::shift_right : Op::shift_left, {bits, word(std::abs(left))});
}
Expr with_sign(const Expr& magnitude, const Expr& sign) {
  return bitcast(DType::float32, joined(bitcast(DType::uint32, magnitude), sign));
}

int64_t sign_bit(const NarrowType& type) { return int64_t{1} << (type.bits - 1); }
Expr least_normal(const NarrowType& type) { return real(std::ldexp(1, 1 - type.bias)); }
Expr least_step(const NarrowType& type) { return real(std::ldexp(1, 1 - type.bias - type.fraction_bits)); }
// The difference between float32's exponent bias and the type's, shifted to the type's exponent field.
Expr exponent_gap(const NarrowType& type) { return word(int64_t{kBias - type.bias} << type.fraction_bits); }
int64_t infinity_pattern(const NarrowType& type) {
  return sign_bit(type) - (int64_t{1} << type.fraction_bits);
}

Expr decode(const Expr& pattern, const NarrowType& type) {
  const Expr bits = masked(cast(DType::uint32, pattern), 2 * sign_bit(type) - 1);
  const Expr size = masked(bits, sign_bit(type) - 1);
  const Expr sign = masked(bits, sign_bit(type));
  if (!type.is_float())
    return cast(type.wide_dtype(), type.form == Form::signed_integer ? size - sign : bits);
  if (type.bits == 16) return bitcast(DType::float32, shifted(bits, 16));
  Expr magnitude =
      select(size < word(int64_t{1} << type.fraction_bits), cast(DType::float32, size) * least_step(type),
             bitcast(DType::float32, shifted(size + exponent_gap(type), kFractionBits - type.fraction_bits)));
  if (type.form == Form::ieee)
    magnitude = select(equal(size, word(infinity_pattern(type))), real(HUGE_VAL), magnitude);
  const Expr is_nan = type.form == Form::ieee            ? size > word(infinity_pattern(type))
                      : type.form == Form::finite        ? equal(size, word(sign_bit(type) - 1))
                      : type.form == Form::unsigned_zero ? equal(bits, word(sign_bit(type)))
                                                         : boolean(false);
  return select(is_nan, real(NAN), with_sign(magnitude, shifted(sign, 32 - type.bits)));
}

// The bit pattern of `x`, which must be exactly representable in the type.
Expr encode(const Expr& x, const NarrowType& type) {
  if (!type.is_float()) return masked(cast(DType::uint32, cast(DType::int32, x)), 2 * sign_bit(type) - 1);
  if (type.bits == 16) return bfloat16_bits(x);
  const Expr magnitude = apply(Op::abs, {x});
  Expr size = select(
      magnitude < least_normal(type), cast(DType::uint32, magnitude / least_step(type)),
      shifted(bitcast(DType::uint32, magnitude), type.fraction_bits - kFractionBits) - exponent_gap(type));
  size = select(magnitude > real(type.largest), word(infinity_pattern(type)), size);
  const Expr pattern = joined(size, shifted(masked(bitcast(DType::uint32, x), kSign), type.bits - 32));
  return select(equal(x, x), pattern,
                word(type.form == Form::unsigned_zero ? sign_bit(type) : sign_bit(type) - 1));
}

Expr round_float(const Expr& x, const NarrowType& type, bool saturates) {
  if (type.bits == 16) return bitcast(DType::float32, shifted(bfloat16_bits(x), 16));
  const Expr magnitude = min(apply(Op::abs, {x}), real(2 * type.largest));
  const Expr power =
      bitcast(DType::float32, masked(bitcast(DType::uint32, magnitude), kSign - (1 << kFractionBits)));
  const Expr step = max(power, least_normal(type)) * real(std::ldexp(1, -type.fraction_bits));
  const Expr nearest = apply(Op::round, {magnitude / step}) * step;
  const double overflow = saturates || type.form == Form::all_numbers ? type.largest
                          : type.form == Form::ieee                   ? HUGE_VAL
                                                                      : NAN;
  const Expr rounded = with_sign(select(nearest > real(type.largest), real(overflow), nearest),
                                 masked(bitcast(DType::uint32, x), kSign));
  if (type.form == Form::unsigned_zero) return select(equal(rounded, 0), real(0), rounded);
  return type.form == Form::all_numbers ? select(equal(x, x), rounded, real(0)) : rounded;
}

}  // namespace

DType NarrowType::wide_dtype() const {
  return is_float() ? DType::float32 : form == Form::signed_integer ? DType::int8 : DType::uint8;
}

const NarrowType* narrow_type_named(std::string_view name) {
  const auto* found = std::ranges::find(kTypes, name, &NarrowType::name);
  return found == kTypes.end() ? nullptr : found;
}

Value narrowed(const Value& value, const NarrowType& type, bool saturates) {
  if (value.narrow_type() == &type) return value;
  Value wide = cast(value, type.is_float() ? DType::float32 : DType::int32);
  if (!type.is_float() && is_float(value.dtype()))
    wide = add_node(clip_function(DType::int32, type.least(), type.largest), {wide});
  return map("narrow_to_" + std::string(type.name), {wide},
             [&](const std::vector<Expr>& x) {
               return type.is_float() ? round_float(x[0], type, saturates) : decode(x[0], type);
             })
      .with_narrow_type(&type);
}

Value from_bit_patterns(const Value& patterns, const NarrowType& type) {
  return map("from_bits", {patterns}, [&](const std::vector<Expr>& x) { return decode(x[0], type); })
      .with_narrow_type(&type);
}

Value to_bit_patterns(const Value& value) {
  const NarrowType& type = *value.narrow_type();
  return map("to_bits", {value},
             [&](const std::vector<Expr>& x) { return cast(type.pattern_dtype(), encode(x[0], type)); });
}

Tensor unpack(const Tensor& packed, const NarrowType& type, const std::vector<int64_t>& shape) {
  Tensor values(type.wide_dtype(), shape);
  const int64_t patterns = 2 * sign_bit(type);
  Definition every_pattern;
  every_pattern.add(map_stage({patterns}, [&](const Indices& i) { return decode(i[0], type); }));
  const Tensor table = evaluate(every_pattern, {});
  const int64_t in_each = std::max(8 / type.bits, 1);
  const int64_t width = size_of(values.dtype());
  for (int64_t i = 0; i < values.size(); ++i) {
    const int64_t pattern = (packed.integer_at(i / in_each) >> (i % in_each * type.bits)) % patterns;
    std::copy_n(table.bytes().begin() + pattern * width, width, values.bytes().begin() + i * width);
  }
  return values;
}

}  // namespace hone
