// Signal processing: window functions, Fourier transforms and the mel filter bank.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "compiler/graph/shapes.h"
#include "compiler/import/onnx/fourier.h"
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/safeguards.h"

namespace hone::onnx_import {
namespace {

Expr number(double value) { return real(value, {DType::float64}); }
Expr turns(const Expr& above, const Expr& below) {
  return number(2 * std::numbers::pi) * cast(DType::float64, above) / cast(DType::float64, below);
}

Value generate(const Call& c, DType dtype, const Shape& shape,
               const std::function<Expr(const Indices&)>& body) {
  check_size(shape);
  return cast(compute("signal", c.writer(), {}, [&](Definition& d) { d.add(map_stage(shape, body)); }),
              dtype);
}

auto cosine_window(double a0, double a1, double a2) {
  return [=](const Call& c) {
    const Expr size = c.extent(0);
    return generate(c, dtype_of(c.integer("output_datatype", 1)), {size}, [&](const Indices& i) {
      const Expr angle = turns(i[0], c.flag("periodic", true) ? size : size - 1);
      return number(a0) - number(a1) * apply(Op::cos, {angle}) + number(a2) * apply(Op::cos, {angle * 2});
    });
  };
}

Value import_hamming(const Call& c) {
  const bool old = c.opset() < 29;
  return cosine_window(old ? 25.0 / 46 : c.real("alpha", 0.54), old ? 21.0 / 46 : c.real("beta", 0.46), 0)(c);
}

Value import_dft(const Call& c) {
  const int64_t given = c.opset() < 20 ? c.integer("axis", 1)
                        : c.has(2)     ? static_cast<int64_t>(c.number(2))
                                       : -2;
  const int64_t axis = normalize_axis(given, c[0].rank());
  if (axis == c[0].rank() - 1)
    throw bad_input("its last axis holds the parts of a number, and cannot be transformed");
  const Expr points = c[0].extent(axis);
  const Expr length = c.has(1)                                  ? c.extent(1)
                      : c.flag("inverse") && c.flag("onesided") ? 2 * (points - 1)
                                                                : points;
  return move_axis(fourier(move_axis(c[0], axis, -2), length, c.flag("inverse"), c.flag("onesided")), -2,
                   axis);
}

Value import_stft(const Call& c) {
  check_rank(c[0], 2, 3);
  const Value signal = c[0].rank() == 2 ? unsqueeze(c[0], {2}) : c[0];
  const Expr step = c.extent(1);
  const Expr length = c.has(3) ? c.extent(3) : c.has(2) ? c[2].extent(0) : signal.extent(1);
  const Expr fits = step > 0 && length > 0 && length <= signal.extent(1);
  if (!holds_always(fits)) throw Unsuited("its frames do not fit in " + to_string(signal.type()), fits);
  const Value frames = compute("frames", c.writer(), {signal}, [&](Definition& d) {
    d.add(map_stage({signal.extent(0), (signal.extent(1) - length) / step + 1, length, signal.extent(2)},
                    [&](const Indices& i) { return d.at(0, {i[0], i[1] * step + i[2], i[3]}); }));
  });
  return fourier(c.has(2) ? frames * reshape(c[2], {length, 1}) : frames, length, false,
                 c.flag("onesided", true));
}

// Each mel band is a triangular filter over the bins between the centres of its two neighbours.
Value import_mel_matrix(const Call& c) {
  const Expr bands = c.extent(0);
  const auto mel = [](double hertz) { return 2595 * std::log10(1 + hertz / 700); };
  return generate(
      c, dtype_of(c.integer("output_datatype", 1)), {c.extent(1) / 2 + 1, bands}, [&](const Indices& i) {
        const auto bin_at = [&](const Expr& edge) {
          const Expr pitch = number(mel(c.number(3))) + number(mel(c.number(4)) - mel(c.number(3))) *
                                                            cast(DType::float64, edge) /
                                                            cast(DType::float64, bands + 2);
          const Expr hertz = (apply(Op::pow, {number(10), pitch / 2595}) - 1) * 700;
          return apply(Op::floor, {hertz * number((c.number(1) + 1) / c.number(2))});
        };
        const Expr bin = cast(DType::float64, i[0]);
        const Expr low = bin_at(i[1]);
        const Expr centre = bin_at(i[1] + 1);
        const Expr high = bin_at(i[1] + 2);
        return select(
            equal(bin, centre), 1,
            select(bin > low && bin < high,
                   select(bin < centre, (bin - low) / (centre - low), (high - bin) / (high - centre)), 0));
      });
}

}  // namespace

OperatorTable signal_operators() {
  return {
      {"BlackmanWindow", cosine_window(0.42, 0.5, 0.08)},
      {"DFT", import_dft},
      {"HammingWindow", import_hamming},
      {"HannWindow", cosine_window(0.5, 0.5, 0)},
      {"MelWeightMatrix", import_mel_matrix},
      {"STFT", in_float32(import_stft)},
  };
}

}  // namespace hone::onnx_import
