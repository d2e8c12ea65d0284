#include "compiler/expr/expr.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <span>

#include "compiler/expr/node.h"
#include "compiler/expr/simplify.h"
#include "support/error.h"

namespace hone {
namespace {

// Orders operands for type promotion: all are converted to the type of the one with the highest rank.
int rank_of(const Expr& expr) {
  if (expr->op != Op::constant) return 4;
  if (expr->type.dtype == DType::float32) return 2;
  if (is_float(expr->type.dtype)) return 3;
  return expr->type.dtype == DType::int64 ? 0 : 1;
}

Expr convert_constant(const Expr& value, DType dtype) {
  if (value->type.dtype == dtype) return value;
  const Type type{dtype, value->type.lanes};
  if (const std::optional<int64_t> whole = value.as_integer()) return integer(*whole, type);
  if (value->op == Op::constant && is_float(dtype)) return real(value->real, type);
  throw failure("internal error: " + to_string(value) + " is " + std::string(name_of(value->type.dtype)) +
                " where " + std::string(name_of(dtype)) + " is needed");
}

Type unify(std::span<Expr> operands, int lanes) {
  const DType dtype = (*std::ranges::max_element(operands, {}, rank_of))->type.dtype;
  for (const Expr& operand : operands) lanes = std::max(lanes, operand->type.lanes);
  for (Expr& operand : operands) operand = broadcast(convert_constant(operand, dtype), lanes);
  return {dtype, lanes};
}

bool may_be_nan(const Expr& value) {
  return is_float(value->type.dtype) && (value->op != Op::constant || std::isnan(value->real));
}

Expr unless_nan(const Expr& operand, const Expr& result) {
  return may_be_nan(operand) ? select(equal(operand, operand), result, operand) : result;
}

}  // namespace

Expr Expr::index_constant(int64_t value) { return seal({.integer = value, .range = {value, value}}); }

std::optional<int64_t> Expr::as_integer() const {
  if (!node_ || node_->op != Op::constant || is_float(node_->type.dtype)) return std::nullopt;
  return node_->integer;
}

Expr integer(int64_t value, Type type) {
  if (type.dtype == DType::float32) return real(static_cast<float>(value), type);
  if (is_float(type.dtype)) return real(static_cast<double>(value), type);
  return make_expr({.type = type, .integer = wrap_to(type.dtype, value)});
}

Expr real(double value, Type type) {
  if (!is_float(type.dtype)) return integer(static_cast<int64_t>(value), type);
  return seal({.type = type, .real = type.dtype == DType::float32 ? static_cast<float>(value) : value});
}

Expr boolean(bool value, int lanes) { return integer(value ? 1 : 0, {DType::boolean, lanes}); }

Expr variable(std::string name, Type type, Range range) {
  return make_expr({.op = Op::variable, .type = type, .name = std::move(name), .range = range});
}

Expr dimension(std::string name, int64_t position, Range range) {
  return make_expr({.op = Op::dimension, .integer = position, .name = std::move(name), .range = range});
}

Expr apply(Op op, std::vector<Expr> args) {
  Type type;
  if (op == Op::select) {
    ensure(args[0]->type.dtype == DType::boolean, "a condition is boolean");
    type = unify(std::span(args).subspan(1), args[0]->type.lanes);
    args[0] = broadcast(args[0], type.lanes);
  } else {
    type = unify(args, 1);
  }
  if (op == Op::less || op == Op::less_equal || op == Op::equal) type.dtype = DType::boolean;
  return make_expr({.op = op, .type = type, .args = std::move(args)});
}

Expr operator+(const Expr& a, const Expr& b) { return apply(Op::add, {a, b}); }
Expr operator-(const Expr& a, const Expr& b) { return apply(Op::sub, {a, b}); }
Expr operator*(const Expr& a, const Expr& b) { return apply(Op::mul, {a, b}); }

Expr operator/(const Expr& a, const Expr& b) {
  return apply(is_float(a->type.dtype) || is_float(b->type.dtype) ? Op::div : Op::floor_div, {a, b});
}

Expr operator%(const Expr& a, const Expr& b) { return a - a / b * b; }

Expr operator-(const Expr& a) {
  if (a->op == Op::constant && is_float(a->type.dtype)) return real(-a->real, a->type);
  return apply(Op::neg, {a});
}

Expr operator<(const Expr& a, const Expr& b) { return apply(Op::less, {a, b}); }
Expr operator<=(const Expr& a, const Expr& b) { return apply(Op::less_equal, {a, b}); }
Expr operator>(const Expr& a, const Expr& b) { return b < a; }
Expr operator>=(const Expr& a, const Expr& b) { return b <= a; }
Expr operator&&(const Expr& a, const Expr& b) { return apply(Op::bit_and, {a, b}); }
Expr operator||(const Expr& a, const Expr& b) { return apply(Op::bit_or, {a, b}); }
Expr operator!(const Expr& a) { return apply(Op::bit_xor, {a, boolean(true)}); }
Expr equal(const Expr& a, const Expr& b) { return apply(Op::equal, {a, b}); }
Expr min(const Expr& a, const Expr& b) { return apply(Op::min, {a, b}); }
Expr max(const Expr& a, const Expr& b) { return apply(Op::max, {a, b}); }
Expr min_or_nan(const Expr& a, const Expr& b) { return unless_nan(b, min(a, b)); }
Expr max_or_nan(const Expr& a, const Expr& b) { return unless_nan(b, max(a, b)); }
Expr ceil_div(const Expr& a, const Expr& b) { return (a + b - 1) / b; }
Expr fma(const Expr& a, const Expr& b, const Expr& c) { return apply(Op::fma, {a, b, c}); }

Expr select(const Expr& condition, const Expr& then, const Expr& otherwise) {
  return apply(Op::select, {condition, then, otherwise});
}

Expr cast(DType dtype, const Expr& value) {
  return make_expr({.op = Op::cast, .type = {dtype, value->type.lanes}, .args = {value}});
}

Expr bitcast(DType dtype, const Expr& value) {
  ensure(size_of(dtype) == size_of(value->type.dtype), "a bitcast keeps the size");
  return make_expr({.op = Op::bitcast, .type = {dtype, value->type.lanes}, .args = {value}});
}

Expr clip_to_byte(const Expr& value) {
  ensure(value->type.dtype == DType::int32, "what is clipped to a byte is int32");
  return make_expr({.op = Op::clip_to_byte, .type = {DType::uint8, value->type.lanes}, .args = {value}});
}

Expr table(std::vector<int64_t> entries, const Expr& index) {
  ensure(index->type.dtype == DType::uint8 && entries.size() == 256, "a table has an entry for each byte");
  return make_expr({.op = Op::table,
                    .type = {DType::int32, index->type.lanes},
                    .args = {index},
                    .numbers = std::move(entries)});
}

Expr bfloat16_bits(const Expr& value) {
  const Expr bits = bitcast(DType::uint32, value);
  const Expr odd = apply(Op::bit_and, {apply(Op::shift_right, {bits, 16}), 1});
  return select(equal(value, value), apply(Op::shift_right, {bits + odd + 0x7fff, 16}), 0x7fc0);
}

Expr tf32_bits(const Expr& value) {
  const Expr rounded = apply(Op::bit_and, {bitcast(DType::uint32, value) + 0x1000, 0xffffe000});
  return select(equal(value, value), rounded, 0x7fffe000);
}

// float16 has 13 fewer mantissa bits than float32. So adding a power of two whose exponent is 13 above the
// value's rounds the value to float16's precision, and leaves its mantissa in the low bits of the sum.
Expr float16_bits(const Expr& value) {
  const auto field = [](const Expr& bits, int64_t shift, int64_t mask) {
    return apply(Op::bit_and, {apply(Op::shift_right, {bits, shift}), mask});
  };
  const Expr size = min(apply(Op::abs, {value}), real(65536));
  const Expr exponent = max(field(bitcast(DType::uint32, size), 23, 0xff), 113);
  const Expr sum = size + bitcast(DType::float32, (exponent + 13) * (1 << 23));
  const Expr bits = field(bitcast(DType::uint32, sum), 0, 0xfff) + (exponent - 113) * 1024;
  return select(equal(value, value), bits + field(bitcast(DType::uint32, value), 16, 0x8000), 0x7e00);
}

Expr element(int64_t tensor, DType dtype, const std::vector<Expr>& indices) {
  return element_if(boolean(true), tensor, dtype, indices, 0);
}

Expr element_if(const Expr& valid, int64_t tensor, DType dtype, const std::vector<Expr>& indices,
                const Expr& otherwise) {
  std::vector<Expr> args{valid, convert_constant(valid.is(1) ? Expr(0) : otherwise, dtype)};
  for (const Expr& index : indices) {
    ensure(is_index(index->type), "an index is a scalar int64");
    args.push_back(index);
  }
  return make_expr({.op = Op::element, .type = {dtype}, .args = std::move(args), .integer = tensor});
}

std::string describe_breach(Requirement requirement) {
  constexpr std::array kBreaches{"an index is out of range", "a length is out of range",
                                 "an integer is divided by zero", "NaN cannot become an integer",
                                 "a shape that depends on data does not suit it"};
  return kBreaches.at(static_cast<size_t>(requirement));
}

Expr require(Requirement requirement, const Expr& condition, const Expr& value) {
  return make_expr({.op = Op::require,
                    .type = value->type,
                    .args = {condition, value},
                    .integer = static_cast<int64_t>(requirement)});
}

Expr require_number(const Expr& value) {
  return may_be_nan(value) ? require(Requirement::number, equal(value, value), value) : value;
}

Expr offset(const Expr& address, const Expr& index, int64_t element_bytes) {
  return make_expr({.op = Op::offset,
                    .type = {DType::address, std::max(address->type.lanes, index->type.lanes)},
                    .args = {address, index},
                    .integer = element_bytes});
}

Expr load(Type type, const Expr& address, bool invariant, const Expr& mask, const Expr& otherwise) {
  std::vector<Expr> args{address};
  if (mask.defined()) {
    args.push_back(broadcast(mask, type.lanes));
    args.push_back(broadcast(convert_constant(otherwise.defined() ? otherwise : 0, type.dtype), type.lanes));
  }
  return make_expr({.op = Op::load, .type = type, .args = std::move(args), .integer = invariant ? 1 : 0});
}

Expr broadcast(const Expr& value, int lanes) {
  if (value->type.lanes == lanes) return value;
  ensure(value->type.lanes == 1, "vectors that meet have as many lanes");
  return make_expr({.op = Op::broadcast, .type = {value->type.dtype, lanes}, .args = {value}});
}

Expr lane_list(DType dtype, std::vector<int64_t> values) {
  const Type type{dtype, static_cast<int>(values.size())};
  if (std::ranges::count(values, values[0]) == type.lanes) return integer(values[0], type);
  return make_expr({.op = Op::lane_list, .type = type, .numbers = std::move(values)});
}

Expr shuffle(const Expr& a, const Expr& b, std::vector<int64_t> lanes) {
  ensure(a->type == b->type && a->type.lanes > 1, "a shuffle takes two vectors of one type");
  const Type type{a->type.dtype, static_cast<int>(lanes.size())};
  return make_expr({.op = Op::shuffle, .type = type, .args = {a, b}, .numbers = std::move(lanes)});
}

Expr reinterpret(DType dtype, const Expr& vector) {
  const int64_t lanes = vector->type.lanes * size_of(vector->type.dtype) / size_of(dtype);
  return make_expr({.op = Op::bitcast, .type = {dtype, static_cast<int>(lanes)}, .args = {vector}});
}

Expr dot(Word word, const Expr& total, const Expr& left, const Expr& right) {
  const int lanes = total->type.lanes;
  return make_expr({.op = Op::dot,
                    .type = total->type,
                    .args = {total, broadcast(left, lanes), broadcast(right, lanes)},
                    .integer = static_cast<int64_t>(word)});
}

Expr lookup(const std::vector<float>& table, const Expr& index) {
  ensure(index->type == Type{DType::int32, static_cast<int>(table.size())}, "a table fills a vector");
  ExprNode node{.op = Op::lookup, .type = {DType::float32, index->type.lanes}, .args = {index}};
  for (const float entry : table) node.numbers.push_back(std::bit_cast<int32_t>(entry));
  return make_expr(std::move(node));
}

Expr gpu_operation(GpuOp op, Type type, std::vector<Expr> args) {
  return make_expr(
      {.op = Op::gpu, .type = type, .args = std::move(args), .integer = static_cast<int64_t>(op)});
}

}  // namespace hone
