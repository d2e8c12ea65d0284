#include "compiler/graph/functions.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "support/error.h"

namespace hone {
namespace {

enum class Domain : uint8_t { any, numbers, integers, integers_and_bool, floats };

// Functions of one operand ignore the second.
using Formula = Expr (*)(const Expr& x, const Expr& y);

struct Function {
  std::string_view name;
  Domain domain;
  Formula formula;
};

bool holds(Domain domain, DType dtype) {
  switch (domain) {
    case Domain::any: return true;
    case Domain::numbers: return dtype != DType::boolean;
    case Domain::integers: return dtype != DType::boolean && !is_float(dtype);
    case Domain::integers_and_bool: return !is_float(dtype);
    case Domain::floats: return is_float(dtype);
  }
  return false;
}

template <Op op>
Expr unary(const Expr& x, const Expr& /*y*/) {
  return apply(op, {x});
}

template <Op op>
Expr binary(const Expr& x, const Expr& y) {
  return apply(op, {x, y});
}

template <Op op>
Expr extreme(const Expr& x, const Expr& y) {
  if (x->type.dtype == DType::boolean) return op == Op::max ? x || y : x && y;
  return op == Op::max ? max_or_nan(x, y) : min_or_nan(x, y);
}

Expr like(const Expr& x, double value) { return real(value, x->type); }

// Makes an integer division by zero fail the run. The test is in int64, so that it folds away for a constant
// divisor or a positive extent.
Expr unless_by_zero(const Expr& divisor, const Expr& result) {
  if (is_float(divisor->type.dtype)) return result;
  return require(Requirement::nonzero_divisor, !equal(cast(DType::int64, divisor), 0), result);
}

Expr quotient(const Expr& x, const Expr& y) { return unless_by_zero(y, apply(Op::div, {x, y})); }
Expr remainder(const Expr& x, const Expr& y) { return unless_by_zero(y, x - apply(Op::div, {x, y}) * y); }

Expr modulo(const Expr& x, const Expr& y) {
  const Expr rest = remainder(x, y);
  return select((rest < 0 && y > 0) || (rest > 0 && y < 0), rest + y, rest);
}

Expr sign(const Expr& x) {
  return select(x > 0, integer(1, x->type), select(x < 0, integer(-1, x->type), x));
}

Expr magnitude(const Expr& x) { return apply(Op::abs, {x}); }
Expr root(const Expr& x) { return apply(Op::sqrt, {x}); }
Expr with_sign_of(const Expr& x, const Expr& size) { return select(x < 0, -size, select(x > 0, size, x)); }

// The factor x / (sum - 1) corrects for the rounding error in 1 + x.
Expr log1p(const Expr& x) {
  const Expr sum = x + 1;
  return select(equal(sum, 1), x, apply(Op::log, {sum}) * select(x > 1, like(x, 1), x / (sum - 1)));
}

Expr expm1(const Expr& x) {
  const Expr half = apply(Op::tanh, {x / 2});
  return select(magnitude(x) < 1, half * 2 / (1 - half), apply(Op::exp, {x}) - 1);
}

// Reduces the angle to at most pi/4, and halves it twice. Its tangent is then under 0.2, where a short Taylor
// series is enough.
Expr atan(const Expr& x) {
  Expr t = min(magnitude(x), 1 / magnitude(x));
  for (int halving = 0; halving < 2; ++halving) t = t / (root(t * t + 1) + 1);
  Expr series = like(x, 0);
  for (int k = x->type.dtype == DType::float64 ? 11 : 5; k >= 0; --k)
    series = like(x, 4.0 / (2 * k + 1)) - series * (t * t);
  return with_sign_of(x, select(magnitude(x) > 1, like(x, std::numbers::pi / 2) - series * t, series * t));
}

// Squares exp(|x| / 2), because exp(|x|) would overflow before cosh(x) does.
Expr cosh(const Expr& x) {
  const Expr power = apply(Op::exp, {magnitude(x) / 2});
  return power / 2 * power + like(x, 0.5) / power / power;
}

Expr log_of_twice(const Expr& x) { return apply(Op::log, {x}) + like(x, std::numbers::ln2); }

Expr asinh(const Expr& x) {
  const Expr a = magnitude(x);
  return with_sign_of(x, select(a > like(x, 1e9), log_of_twice(a), log1p(a + a * a / (root(a * a + 1) + 1))));
}

Expr acosh(const Expr& x) {
  return select(x > like(x, 1e9), log_of_twice(x), log1p(x - 1 + root(x - 1) * root(x + 1)));
}

// This form does not overflow.
Expr softplus(const Expr& x) { return max(x, 0) + log1p(apply(Op::exp, {-magnitude(x)})); }

Expr gelu_tanh(const Expr& x) {
  const double scale = 2 * std::sqrt(2 / std::numbers::pi);
  return x * apply(Op::logistic, {x * (x * x * like(x, scale * 0.044715) + like(x, scale))});
}

Expr hard_swish(const Expr& x) { return x * min(max(x * like(x, 1.0 / 6) + like(x, 0.5), 0), 1); }

using In = const Expr&;

constexpr auto kCatalogue = std::to_array<Function>({
    {"identity", Domain::any, [](In x, In) { return x; }},
    {"equal", Domain::any, binary<Op::equal>},
    {"max", Domain::any, extreme<Op::max>},
    {"min", Domain::any, extreme<Op::min>},
    {"where", Domain::any,
     [](In x, In y) { return select(argument(0, DType::boolean), y, argument(2, x->type.dtype)); }},
    {"add", Domain::numbers, [](In x, In y) { return x + y; }},
    {"sub", Domain::numbers, [](In x, In y) { return x - y; }},
    {"mul", Domain::numbers, [](In x, In y) { return x * y; }},
    {"div", Domain::numbers, quotient},
    {"neg", Domain::numbers, [](In x, In) { return -x; }},
    {"abs", Domain::numbers, unary<Op::abs>},
    {"sign", Domain::numbers, [](In x, In) { return sign(x); }},
    {"relu", Domain::numbers, [](In x, In) { return max(x, 0); }},
    {"prelu", Domain::numbers, [](In x, In y) { return select(x < 0, x * y, x); }},
    {"square", Domain::numbers, [](In x, In) { return x * x; }},
    {"less", Domain::numbers, [](In x, In y) { return x < y; }},
    {"less_equal", Domain::numbers, [](In x, In y) { return x <= y; }},
    {"greater", Domain::numbers, [](In x, In y) { return x > y; }},
    {"greater_equal", Domain::numbers, [](In x, In y) { return x >= y; }},
    {"mod", Domain::integers, modulo},
    {"remainder", Domain::integers, remainder},
    {"shift_left", Domain::integers, binary<Op::shift_left>},
    {"shift_right", Domain::integers, binary<Op::shift_right>},
    {"and", Domain::integers_and_bool, binary<Op::bit_and>},
    {"or", Domain::integers_and_bool, binary<Op::bit_or>},
    {"xor", Domain::integers_and_bool, binary<Op::bit_xor>},
    {"not", Domain::integers_and_bool,
     [](In x, In) {
       return x->type.dtype == DType::boolean ? !x : apply(Op::bit_xor, {x, integer(-1, x->type)});
     }},
    {"reciprocal", Domain::floats, [](In x, In) { return like(x, 1) / x; }},
    {"sqrt", Domain::floats, unary<Op::sqrt>},
    {"pow", Domain::floats, binary<Op::pow>},
    {"exp", Domain::floats, unary<Op::exp>},
    {"log", Domain::floats, unary<Op::log>},
    {"erf", Domain::floats, unary<Op::erf>},
    {"tanh", Domain::floats, unary<Op::tanh>},
    {"sin", Domain::floats, unary<Op::sin>},
    {"cos", Domain::floats, unary<Op::cos>},
    {"expm1", Domain::floats, [](In x, In) { return expm1(x); }},
    {"log1p", Domain::floats, [](In x, In) { return log1p(x); }},
    {"tan", Domain::floats, [](In x, In) { return apply(Op::sin, {x}) / apply(Op::cos, {x}); }},
    {"asin", Domain::floats, [](In x, In) { return atan(x / root((1 - x) * (x + 1))); }},
    {"acos", Domain::floats, [](In x, In) { return atan(root((1 - x) / (x + 1))) * 2; }},
    {"atan", Domain::floats, [](In x, In) { return atan(x); }},
    {"sinh", Domain::floats, [](In x, In) { return apply(Op::tanh, {x}) * cosh(x); }},
    {"cosh", Domain::floats, [](In x, In) { return cosh(x); }},
    {"asinh", Domain::floats, [](In x, In) { return asinh(x); }},
    {"acosh", Domain::floats, [](In x, In) { return acosh(x); }},
    {"atanh", Domain::floats,
     [](In x, In) { return with_sign_of(x, log1p(magnitude(x) * 2 / (1 - magnitude(x))) / 2); }},
    {"floor", Domain::floats, unary<Op::floor>},
    {"ceil", Domain::floats, unary<Op::ceil>},
    {"round", Domain::floats, unary<Op::round>},
    {"is_nan", Domain::floats, [](In x, In) { return !equal(x, x); }},
    {"sigmoid", Domain::floats, [](In x, In) { return like(x, 1) / (apply(Op::exp, {-x}) + 1); }},
    {"silu", Domain::floats, [](In x, In) { return x * apply(Op::logistic, {x}); }},
    {"softplus", Domain::floats, [](In x, In) { return softplus(x); }},
    {"softsign", Domain::floats, [](In x, In) { return x / (apply(Op::abs, {x}) + 1); }},
    {"mish", Domain::floats, [](In x, In) { return x * apply(Op::tanh, {softplus(x)}); }},
    {"hard_swish", Domain::floats, [](In x, In) { return hard_swish(x); }},
    {"gelu", Domain::floats, [](In x, In) { return x * apply(Op::normal_cdf, {x}); }},
    {"gelu_tanh", Domain::floats, [](In x, In) { return gelu_tanh(x); }},
});

}  // namespace

op::Elementwise function_named(std::string_view name, DType dtype) {
  const auto* function = std::ranges::find(kCatalogue, name, &Function::name);
  ensure(function != kCatalogue.end(), "the function is in the catalogue");
  if (!holds(function->domain, dtype)) {
    throw bad_input(fmt::format("{} is not supported for {}", name, name_of(dtype)));
  }
  // Compute float16 functions in float32, so that a formula of several steps is rounded to float16 only once.
  const auto widened = [&](int64_t position) { return cast(DType::float32, argument(position, dtype)); };
  if (dtype == DType::float16 && function->domain == Domain::floats && name != "is_nan") {
    return {std::string(name), cast(dtype, function->formula(widened(0), widened(1)))};
  }
  return {std::string(name), function->formula(argument(0, dtype), argument(1, dtype))};
}

op::Elementwise clip_function(DType dtype) {
  return {"clip", min_or_nan(max_or_nan(argument(0, dtype), argument(1, dtype)), argument(2, dtype))};
}

op::Elementwise clip_function(DType dtype, double low, double high) {
  const auto bound = [&](double value) { return cast(dtype, real(value, {DType::float64})); };
  return {"clip", apply_formula(clip_function(dtype), {argument(0, dtype), bound(low), bound(high)})};
}

op::Elementwise cast_function(DType from, DType to) {
  const bool takes_nan = is_float(to) || to == DType::boolean;
  return {"cast", cast(to, takes_nan ? argument(0, from) : require_number(argument(0, from)))};
}

Expr constant_at(const Tensor& tensor, int64_t position) {
  const Type type = {tensor.dtype()};
  return is_float(type.dtype) ? real(tensor.real_at(position), type)
                              : integer(tensor.integer_at(position), type);
}

Tensor scalar_tensor(const Expr& constant) {
  ensure(constant->op == Op::constant, "the expression is a constant");
  Tensor tensor(constant->type.dtype, {});
  if (is_float(tensor.dtype())) {
    tensor.set_real(0, constant->real);
  } else {
    tensor.set_integer(0, constant->integer);
  }
  return tensor;
}

}  // namespace hone
