// Reductions, softmax, norms and spectra.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "compiler/import/tflite/rescale.h"
#include "compiler/import/windows.h"

namespace hone::tflite_import {
namespace {

using file::Code;

// The file may name an axis twice.
Integers axes_of(const Call& c) {
  Integers axes = c.integers(1);
  for (int64_t& axis : axes) axis = normalize_axis(axis, c[0].value.rank());
  std::ranges::sort(axes);
  axes.erase(std::ranges::unique(axes).begin(), axes.end());
  return axes;
}

Value keep_or_drop(const Call& c, const Value& reduced) {
  return c.options<file::Reduce>().keeps_axes() ? reduced : squeeze(reduced, axes_of(c));
}

// A quantised sum or mean. For a mean, the division by `count` is folded into the multiplier.
Value sum_bytes(const Call& c, const Integers& axes, int64_t count, bool is_mean) {
  const Value& x = c[0].value;
  Multiplier multiplier(double{c[0].scale()} / c.result().scale());
  if (is_mean) {
    const int bits = std::min(
        {static_cast<int>(std::bit_width(static_cast<uint64_t>(count))) - 1, 32, 31 + multiplier.exponent});
    multiplier.mantissa = (multiplier.mantissa << bits) / count;
    multiplier.exponent -= bits;
  }
  Value sum;
  if (x.rank() == 4 && axes == Integers{1, 2}) {
    const op::Pool whole{op::PoolKind::sum, {x.extent(1)->integer, x.extent(2)->integer}, plain_window(2)};
    sum = from_planes(add_node(whole, {to_planes(x)}));
    sum = sum - sum.scalar(static_cast<double>(count * c[0].zero_point()));
  } else {
    sum = reduce(c[0].centred(), Reduction::sum, axes);
  }
  return rescale({sum, 255 * static_cast<double>(count)}, {multiplier}, c.result(), limits_of(0));
}

Value import_sum(const Call& c, bool is_mean) {
  const Integers axes = axes_of(c);
  Expr count = 1;
  for (const int64_t axis : axes) count = count * c[0].value.extent(axis);
  if (c.is_of_bytes(1) && count.as_integer() > 0 && count->integer < 1 << 23)
    return keep_or_drop(c, sum_bytes(c, axes, count->integer, is_mean));
  const Value x = c[0].real();
  if (is_mean && x.rank() == 4 && axes == Integers{1, 2})
    return keep_or_drop(c, from_planes(c.finish(mean(to_planes(x), {2, 3}))));
  return keep_or_drop(c, c.finish(is_mean ? mean(x, axes) : reduce(x, Reduction::sum, axes)));
}

auto reduction(Reduction kind) {
  return [=](const Call& c) { return keep_or_drop(c, c.finish(reduce(c[0].real(), kind, axes_of(c)))); };
}

// ARG_MAX and ARG_MIN. The first extreme element wins, and a NaN counts as the extreme, as in the reduction.
auto position_of(Reduction kind) {
  return [=](const Call& c) {
    const Value& x = c[0].value;
    const int64_t axis = normalize_axis(c.integer(1), x.rank());
    const Value places = iota(x, axis);
    Value wins = call("equal", {x, reduce(x, kind, {axis})});
    if (is_float(x.dtype())) wins = call("or", {wins, call("is_nan", {x})});
    const Value found = call("where", {wins, places, reduce(places, Reduction::max, {0})});
    return cast(squeeze(reduce(found, Reduction::min, {axis}), {axis}), c.result().dtype);
  };
}

Value import_softmax(const Call& c) {
  const float beta = c.options<file::Softmax>().beta();
  Operand x = c[0];
  const bool scales_bytes = x.has_bytes() && beta > 0 && std::isfinite(beta * x.scale());
  if (scales_bytes) x.scales = {beta * x.scale()};
  const Value logits = scales_bytes ? x.real() : x.real() * x.real().scalar(beta);
  return c.finish(add_node(op::Softmax{logits.rank() - 1}, {logits}));
}

Value import_log_softmax(const Call& c) {
  const Value below = c[0].real() - reduce(c[0].real(), Reduction::max, {-1});
  return c.finish(below - call("log", {reduce(call("exp", {below}), Reduction::sum, {-1})}));
}

Value import_l2_normalization(const Call& c) {
  if (c.options<file::L2Norm>().activation() != 0) throw bad_input("its fused activation is not supported");
  const Value x = c[0].real();
  return c.finish(x / call("max", {call("sqrt", {reduce(x * x, Reduction::sum, {-1})}), x.scalar(1e-6)}));
}

// The magnitudes of each row's Fourier transform, as two matrix products.
Value import_rfft(const Call& c) {
  constexpr int64_t kLongest = 4096;
  const Integers lengths = c.integers(1);
  if (lengths.size() != 2 || lengths[0] != 1 || lengths[1] < 1 || lengths[1] > kLongest ||
      !c[0].value.extent(-2).is(1))
    throw bad_input("it takes single rows, and a length of at most " + std::to_string(kLongest));
  const int64_t length = lengths[1];
  Shape shape = c[0].value.shape();
  shape.back() = length;
  const Value rows = extend(c[0].real(), shape);
  const auto part = [&](double phase) {
    Tensor waves(DType::float32, {length, length / 2 + 1});
    for (int64_t i = 0; i < waves.size(); ++i) {
      const int64_t turns = i / waves.shape()[1] * (i % waves.shape()[1]) % length;
      waves.set_real(i, std::cos(2 * std::numbers::pi *
                                 (static_cast<double>(turns) / static_cast<double>(length) + phase)));
    }
    return call("square", {add_node(op::MatMul{}, {rows, {c.writer(), c.writer().add_constant(waves)}})});
  };
  return call("sqrt", {part(0) + part(0.25)});
}

}  // namespace

OperatorTable row_operators() {
  return {
      {Code::ARG_MAX, position_of(Reduction::max)},
      {Code::ARG_MIN, position_of(Reduction::min)},
      {Code::COMPLEX_ABS,
       [](const Call& c) {
         if (!c[0].is_complex) throw bad_input("it takes only complex numbers");
         return c[0].value;
       }},
      {Code::L2_NORMALIZATION, import_l2_normalization},
      {Code::LOG_SOFTMAX, import_log_softmax},
      {Code::MEAN, [](const Call& c) { return import_sum(c, true); }},
      {Code::REDUCE_MAX, reduction(Reduction::max)},
      {Code::REDUCE_MIN, reduction(Reduction::min)},
      {Code::REDUCE_PROD, reduction(Reduction::product)},
      {Code::RFFT2D, import_rfft},
      {Code::SOFTMAX, import_softmax},
      {Code::SUM, [](const Call& c) { return import_sum(c, false); }},
  };
}

}  // namespace hone::tflite_import
