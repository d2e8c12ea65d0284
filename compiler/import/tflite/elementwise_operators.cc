// Arithmetic and activations. On 8-bit tensors, the common ones reproduce LiteRT's integer kernels. The rest
// are dequantised, computed in float and quantised again.
#include <algorithm>
#include <cmath>

#include "compiler/graph/functions.h"
#include "compiler/import/tflite/rescale.h"

namespace hone::tflite_import {
namespace {

using file::Code;

constexpr double kByte = 255;  // The largest magnitude of a centred byte.
constexpr std::pair kUnlimited{-HUGE_VAL, HUGE_VAL};

auto in_float(const char* name, size_t operands = 1) {
  return [=](const Call& c) {
    std::vector<Value> values;
    for (size_t k = 0; k < operands; ++k) values.push_back(c[k].real());
    return c.finish(call(name, values));
  };
}

// As in LiteRT, both 8-bit operands are rescaled to twice the larger scale, with 20 fraction bits.
Value add_or_subtract(const Call& c, const char* name, int activation) {
  constexpr double kFraction = 1 << 20;
  if (!c.is_of_bytes(2)) return c.finish(call(name, {c[0].real(), c[1].real()}), activation);
  const double common = 2 * std::max(c[0].scale(), c[1].scale());
  const auto side = [&](const Operand& x) {
    const Value centred = x.centred();
    if (2 * x.scale() == common) return centred * centred.scalar(kFraction / 2);
    return multiply({centred * centred.scalar(kFraction), kByte * kFraction},
                    {Multiplier(x.scale() / common)});
  };
  return rescale({call(name, {side(c[0]), side(c[1])}), kByte * kFraction},
                 {Multiplier(common / (kFraction * c.result().scale()))}, c.result(), limits_of(activation));
}

Value import_mul(const Call& c) {
  const int activation =
      c.options<file::Mul>().activation();  // NOLINT(*-signed-char-misuse): it is a number.
  if (!c.is_of_bytes(2)) return c.finish(c[0].real() * c[1].real(), activation);
  return rescale({c[0].centred() * c[1].centred(), kByte * kByte},
                 {Multiplier(double{c[0].scale()} * c[1].scale() / c.result().scale())}, c.result(),
                 limits_of(activation));
}

// The multiplier from the first input's scale to the result's.
Multiplier change_of_scale(const Call& c) { return Multiplier(double{c[0].scale()} / c.result().scale()); }

Value requantize(const Call& c, std::pair<double, double> limits) {
  return rescale({c[0].centred(), kByte}, {change_of_scale(c)}, c.result(), limits);
}

auto clip(double low, double high) {
  return [=](const Call& c) {
    if (c.is_of_bytes(1)) return requantize(c, {low, high});
    const Value x = c[0].real();
    return c.finish(std::isinf(high)
                        ? call("relu", {x})
                        : add_node(clip_function(x.dtype()), {x, x.scalar(low), x.scalar(high)}));
  };
}

Value import_quantize(const Call& c) {
  if (!c.is_of_bytes(1)) return c.finish(c[0].real());
  if (c[0].scale() == c.result().scale() && c[0].zero_point() == c.result().zero_point()) return c[0].value;
  return requantize(c, kUnlimited);
}

// A quantised leaky ReLU or PReLU. `below` holds the results for negative inputs, in units of `scale`.
Value rectify(const Call& c, const Sums& below, double scale) {
  const Value x = c[0].centred();
  const Value steps = call(
      "where", {call("less", {x, x.scalar(0)}), multiply(below, {Multiplier(scale / c.result().scale())}),
                multiply({x, kByte}, {change_of_scale(c)})});
  return to_bytes(steps, c.result(), {0, 255});
}

Value import_leaky_relu(const Call& c) {
  const float alpha = c.options<file::LeakyRelu>().alpha();
  if (c.is_of_bytes(1)) return rectify(c, {c[0].centred(), kByte}, double{c[0].scale()} * alpha);
  const Value x = c[0].real();
  return c.finish(call("prelu", {x, x.scalar(alpha)}));
}

Value import_prelu(const Call& c) {
  if (!c.is_of_bytes(2)) return in_float("prelu", 2)(c);
  return rectify(c, {c[0].centred() * c[1].centred(), kByte * kByte}, double{c[0].scale()} * c[1].scale());
}

// Computes an 8-bit function by table lookup. `steps` maps an input to a result, each minus its zero point.
Value tabulate(const Call& c, const std::function<double(int64_t)>& steps) {
  return look_up(c[0].value, c.result(), [&](int64_t byte) { return steps(byte - c[0].zero_point()); });
}

auto curve(const char* name, float (*function)(float)) {
  return [=](const Call& c) {
    if (!c.is_of_bytes(1)) return in_float(name)(c);
    return tabulate(c, [&](int64_t x) {
      return std::round(function(c[0].scale() * static_cast<float>(x)) * (1 / c.result().scale()));
    });
  };
}

// LiteRT computes this in 16-bit fixed point: x and its gate are each scaled and rounded, and their product
// is truncated.
Value import_hard_swish(const Call& c) {
  if (!c.is_of_bytes(1)) return in_float("hard_swish")(c);
  const float fine = c[0].scale() / 128;
  const Multiplier to_result(fine / c.result().scale());
  const Multiplier to_gate(fine / (3.0F / 32768));
  const auto fit = [](double value) { return std::clamp(value, -32768.0, 32767.0); };
  const auto times = [&](double value, const Multiplier& by) {
    return std::floor(value * fit(std::floor(static_cast<double>(by.mantissa) / 65536 + 0.5)) / 32768 + 0.5);
  };
  return tabulate(c, [&](int64_t centred) {
    const auto x = static_cast<double>(centred * 128);
    const int exponent = to_gate.exponent;
    const double gate = exponent > 0 ? fit(2 * times(fit(std::ldexp(x, exponent - 1)), to_gate))
                                     : std::round(std::ldexp(times(x, to_gate), exponent));
    return std::round(std::ldexp(std::trunc(std::floor((gate + 32768) / 2) * times(x, to_result) / 32768),
                                 to_result.exponent));
  });
}

// TFLite requires both operands and the result to share a scale, so the raw bytes can be compared.
auto extreme(const char* name) {
  return [=](const Call& c) {
    return c.is_of_bytes(2) ? call(name, {c[0].value, c[1].value}) : in_float(name, 2)(c);
  };
}

Value import_cast(const Call& c) {
  const auto as_stored = [](const Value& value, bool flips) {
    return flips ? add_node(flip_function(value.dtype()), {value}) : value;
  };
  if (c[0].is_complex) throw bad_input("it does not take complex numbers");
  const bool to_signed = c.result().was_signed;
  return as_stored(cast(as_stored(c[0].value, c[0].was_signed), to_signed ? DType::int8 : c.result().dtype),
                   to_signed);
}

Value import_elu(const Call& c) {
  const Value x = c[0].real();
  return c.finish(call("where", {call("less", {x, x.scalar(0)}), call("expm1", {x}), x}));
}

Value import_select(const Call& c) { return c.finish(call("where", {c[0].value, c[1].real(), c[2].real()})); }

}  // namespace

OperatorTable elementwise_operators() {
  return {
      {Code::ABS, in_float("abs")},
      {Code::ADD,
       [](const Call& c) { return add_or_subtract(c, "add", c.options<file::Add>().activation()); }},
      {Code::CAST, import_cast},
      {Code::CEIL, in_float("ceil")},
      {Code::COS, in_float("cos")},
      {Code::DEQUANTIZE, [](const Call& c) { return c[0].real(); }},
      {Code::DIV,
       [](const Call& c) {
         return c.finish(c[0].real() / c[1].real(), c.options<file::Div>().activation());
       }},
      {Code::ELU, import_elu},
      {Code::EQUAL, in_float("equal", 2)},
      {Code::EXP, in_float("exp")},
      {Code::FLOOR, in_float("floor")},
      {Code::GELU,
       [](const Call& c) {
         return in_float(c.options<file::Gelu>().approximate() ? "gelu_tanh" : "gelu")(c);
       }},
      {Code::GREATER, in_float("greater", 2)},
      {Code::GREATER_EQUAL, in_float("greater_equal", 2)},
      {Code::HARD_SWISH, import_hard_swish},
      {Code::LEAKY_RELU, import_leaky_relu},
      {Code::LESS, in_float("less", 2)},
      {Code::LESS_EQUAL, in_float("less_equal", 2)},
      {Code::LOG, in_float("log")},
      {Code::LOGICAL_AND, in_float("and", 2)},
      {Code::LOGICAL_NOT, in_float("not")},
      {Code::LOGICAL_OR, in_float("or", 2)},
      {Code::LOGISTIC, curve("sigmoid", [](float x) { return 1 / (1 + std::exp(-x)); })},
      {Code::MAXIMUM, extreme("max")},
      {Code::MINIMUM, extreme("min")},
      {Code::MUL, import_mul},
      {Code::NEG, in_float("neg")},
      {Code::NOT_EQUAL, [](const Call& c) { return call("not", {in_float("equal", 2)(c)}); }},
      {Code::POW, in_float("pow", 2)},
      {Code::PRELU, import_prelu},
      {Code::QUANTIZE, import_quantize},
      {Code::RELU, clip(0, HUGE_VAL)},
      {Code::RELU6, clip(0, 6)},
      {Code::RELU_0_TO_1, clip(0, 1)},
      {Code::RELU_N1_TO_1, clip(-1, 1)},
      {Code::ROUND, in_float("round")},
      {Code::RSQRT,
       [](const Call& c) { return c.finish(call("reciprocal", {call("sqrt", {c[0].real()})})); }},
      {Code::SELECT_V2, import_select},
      {Code::SIN, in_float("sin")},
      {Code::SQRT, in_float("sqrt")},
      {Code::SQUARE, in_float("square")},
      {Code::SQUARED_DIFFERENCE,
       [](const Call& c) { return c.finish(call("square", {c[0].real() - c[1].real()})); }},
      {Code::SUB,
       [](const Call& c) { return add_or_subtract(c, "sub", c.options<file::Sub>().activation()); }},
      {Code::TANH, curve("tanh", [](float x) { return std::tanh(x); })},
  };
}

}  // namespace hone::tflite_import
