// Arithmetic, logic and activations.
#include <cmath>

#include "compiler/graph/functions.h"
#include "compiler/import/onnx/exact_arithmetic.h"
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/rows.h"
#include "compiler/import/onnx/safeguards.h"

namespace hone::onnx_import {
namespace {

using Arguments = const std::vector<Expr>&;

auto unary(const char* name) {
  return [name](const Call& c) { return call(name, {c[0]}); };
}

auto binary(const char* name) {
  return [name](const Call& c) { return call(name, {c[0], c[1]}); };
}

Value fold(const char* name, const std::vector<Value>& values) {
  Value total = values[0];
  for (size_t i = 1; i < values.size(); ++i) total = call(name, {total, values[i]});
  return total;
}

auto variadic(const char* name) {
  return [name](const Call& c) { return fold(name, c.all()); };
}

// `formula` gets the input element, and a function p(name, default) that reads an attribute as a constant.
template <typename Formula>
auto activation(const char* name, Formula formula) {
  return [=](const Call& c) {
    const Value input = widened(c[0]);
    const auto parameter = [&](const char* attribute, double otherwise) {
      return real(c.real(attribute, otherwise), {input.dtype()});
    };
    return cast(map(name, {input}, [&](Arguments x) { return formula(x[0], parameter); }), c[0].dtype());
  };
}

Expr exp(const Expr& x) { return apply(Op::exp, {x}); }

Value import_clip(const Call& c) {
  const Value& x = c[0];
  if (c.opset() < 11) {
    constexpr double kLargest = std::numeric_limits<float>::max();
    return add_node(clip_function(x.dtype(), c.real("min", -kLargest), c.real("max", kLargest)), {x});
  }
  const auto bound = [&](size_t input, Reduction absent) {
    return c.has(input) ? reshape(c[input], {})
                        : c.add_constant(scalar_tensor(identity_of(absent, {x.dtype()})));
  };
  return add_node(clip_function(x.dtype()), {x, bound(1, Reduction::max), bound(2, Reduction::min)});
}

Value import_mean(const Call& c) {
  check_float(c[0]);
  return fold("add", c.all()) / c[0].scalar(static_cast<double>(c.all().size()));
}

Value import_is_inf(const Call& c) {
  check_float(c[0]);
  return map("is_inf", {c[0]}, [&](Arguments x) {
    const Expr infinity = identity_of(Reduction::min, x[0]->type);
    return (boolean(c.flag("detect_positive", true)) && equal(x[0], infinity)) ||
           (boolean(c.flag("detect_negative", true)) && equal(x[0], -infinity));
  });
}

Outputs import_dropout(const Call& c) {
  const bool drops = c.has(2) && c.integers(2) != Integers{0} && (!c.has(1) || c.number(1) != 0);
  if (drops) throw bad_input("training mode is not supported");
  const Value kept = c.opset() < 10 ? c[0].scalar(1) : c.add_constant(scalar_tensor(boolean(true)));
  return {c[0], add_node(op::Broadcast{c[0].shape()}, {kept})};
}

// Integer inputs are compared with lambd in float64. A whole-number bias is applied in the input's own type,
// because float64 would round large integers.
Value import_shrink(const Call& c) {
  const double bias = c.real("bias", 0);
  const DType wide = is_float(c[0].dtype()) ? c[0].dtype() : DType::float64;
  const bool is_whole = bias == std::rint(bias) && std::abs(bias) < 0x1p63;
  const Value shrunk =
      map("shrink", {cast(c[0], wide), cast(c[0], is_whole ? c[0].dtype() : wide)}, [&](Arguments x) {
        const Expr limit = real(c.real("lambd", 0.5));
        const Expr shift = real(bias, x[1]->type);
        return select(x[0] < -limit, x[1] + shift, select(x[0] > limit, x[1] - shift, 0));
      });
  return cast(shrunk, c[0].dtype());
}

Value import_bit_cast(const Call& c) {
  const DType to = dtype_of(c.get<int64_t>("to"));
  if (size_of(to) != size_of(c[0].dtype())) throw bad_input("it cannot change an element's size");
  if (to == DType::boolean || c[0].dtype() == DType::boolean) return cast(c[0], to);
  return map("bitcast", {c[0]}, [&](Arguments x) { return bitcast(to, x[0]); });
}

Value gelu(const Call& c) {
  return call(c.choice("approximate", {"none", "tanh"}) == "none" ? "gelu" : "gelu_tanh", {widened(c[0])});
}

Value swish(const Call& c) {
  const Value x = widened(c[0]);
  return x * call("sigmoid", {x * x.scalar(c.real("alpha", 1))});
}

// Applies the activation, and multiplies by the second input if there is one (as in GeGLU and SwiGLU).
template <Value (*function)(const Call&)>
Value gated(const Call& c) {
  return cast(c.has(1) ? function(c) * widened(c[1]) : function(c), c[0].dtype());
}

}  // namespace

OperatorTable elementwise_operators() {
  return {
      {"Abs", unary("abs")},
      {"Acos", unary("acos")},
      {"Acosh", unary("acosh")},
      {"Add", binary("add")},
      {"And", binary("and")},
      {"Asin", unary("asin")},
      {"Asinh", unary("asinh")},
      {"Atan", unary("atan")},
      {"Atanh", unary("atanh")},
      {"BitCast", import_bit_cast},
      {"BitShift",
       [](const Call& c) {
         return call(c.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? "shift_left" : "shift_right",
                     {c[0], c[1]});
       }},
      {"BitwiseAnd", binary("and")},
      {"BitwiseNot", unary("not")},
      {"BitwiseOr", binary("or")},
      {"BitwiseXor", binary("xor")},
      {"Cast", [](const Call& c) { return cast(c[0], dtype_of(c.get<int64_t>("to"))); }},
      {"CastLike", [](const Call& c) { return cast(c[0], c[1].dtype()); }},
      {"Ceil", unary("ceil")},
      {"Celu", activation("celu",
                          [](const Expr& x, auto p) {
                            return max(x, 0) + min(p("alpha", 1) * (exp(x / p("alpha", 1)) - 1), 0);
                          })},
      {"Clip", import_clip},
      {"Cos", unary("cos")},
      {"Cosh", unary("cosh")},
      {"Div", binary("div")},
      {"Dropout", import_dropout},
      {"Elu", activation("elu", [](const Expr& x,
                                   auto p) { return select(x < 0, p("alpha", 1) * (exp(x) - 1), x); })},
      {"Equal", binary("equal")},
      {"Erf", unary("erf")},
      {"Exp", unary("exp")},
      {"Expm1", unary("expm1")},
      {"Floor", unary("floor")},
      {"GeGLU", gated<gelu>},
      {"Gelu", gated<gelu>},
      {"Greater", binary("greater")},
      {"GreaterOrEqual", binary("greater_equal")},
      {"HardSigmoid", activation("hard_sigmoid",
                                 [](const Expr& x, auto p) {
                                   return min(max(x * p("alpha", 0.2) + p("beta", 0.5), 0), 1);
                                 })},
      {"HardSwish", unary("hard_swish")},
      {"Identity", [](const Call& c) { return c.any(0); }},
      {"IsInf", import_is_inf},
      {"IsNaN", unary("is_nan")},
      {"LeakyRelu", activation("leaky_relu",
                               [](const Expr& x, auto p) { return select(x < 0, x * p("alpha", 0.01), x); })},
      {"Less", binary("less")},
      {"LessOrEqual", binary("less_equal")},
      {"Log", unary("log")},
      {"Log1p", unary("log1p")},
      {"Max", variadic("max")},
      {"Mean", in_float32(import_mean)},
      {"Min", variadic("min")},
      {"Mish", unary("mish")},
      {"Mod", import_mod},
      {"Mul", binary("mul")},
      {"Neg", unary("neg")},
      {"Not", unary("not")},
      {"Or", binary("or")},
      {"PRelu", [](const Call& c) { return call("prelu", {c[0], c[1]}); }},
      {"Pow", import_pow},
      {"Reciprocal", unary("reciprocal")},
      {"Relu", unary("relu")},
      {"Round", unary("round")},
      {"Selu", activation("selu",
                          [](const Expr& x, auto p) {
                            return p("gamma", 1.05070102214813232) *
                                   select(x > 0, x, p("alpha", 1.67326319217681885) * (exp(x) - 1));
                          })},
      {"Shrink", in_float32(import_shrink)},
      {"Sigmoid", unary("sigmoid")},
      {"Sign", unary("sign")},
      {"Sin", unary("sin")},
      {"Sinh", unary("sinh")},
      {"Softplus", unary("softplus")},
      {"Softsign", unary("softsign")},
      {"Sqrt", unary("sqrt")},
      {"Sub", binary("sub")},
      {"Sum", in_float32(variadic("add"))},
      {"SwiGLU", gated<swish>},
      {"Swish", gated<swish>},
      {"Tan", unary("tan")},
      {"Tanh", unary("tanh")},
      {"ThresholdedRelu",
       activation("thresholded_relu", [](const Expr& x, auto p) { return select(x > p("alpha", 1), x, 0); })},
      {"Where", [](const Call& c) { return call("where", {c[0], c[1], c[2]}); }},
      {"Xor", binary("xor")},
  };
}

}  // namespace hone::onnx_import
