// A short transform (up to 64 points) is a matmul with the DFT matrix, which the GEMM runs near the
// processor's peak. Cooley-Tukey splits a longer one into short ones. With n = n1 * n2, view the points as a
// matrix [n1, n2]. For example, with 400 = 20 * 20:
//
//   1. transform each column                     20 transforms of 20 points
//   2. multiply entry (k1, j2) by its twiddle    a rotation by k1 * j2 / n of a turn
//   3. transform each row, recursively           20 more transforms of 20 points
//   4. read the result column by column          entry (k1, k2) is bin k2 * n1 + k1
//
// A long transform that cannot be split, because its length is dynamic or has no factor up to 64, uses
// Bluestein's algorithm: a convolution with a chirp. That takes two power-of-two transforms of the data.
//
// Within this file, real and imaginary parts are separate planes: [rows, 2, points].
#include "compiler/import/onnx/fourier.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "compiler/graph/shapes.h"
#include "compiler/import/onnx/rows.h"

namespace hone::onnx_import {
namespace {

constexpr int64_t kLongestMatrix = 64;

// The real (part 0) or imaginary (part 1) component of exp(2 pi i * above / below), in float64.
Expr on_circle(const Expr& part, const Expr& above, const Expr& below) {
  const Expr angle = real(2 * std::numbers::pi, {DType::float64}) * cast(DType::float64, above % below) /
                     cast(DType::float64, below);
  return select(part < 1, apply(Op::cos, {angle}), apply(Op::sin, {angle}));
}

// A table of `like`'s type, evaluated here to a constant if its values are fixed and it is not huge. Constant
// folding would leave a large table to be computed at run time.
Value table(const Value& like, const Shape& shape, const std::function<Expr(const Indices&)>& body) {
  constexpr int64_t kLargestStored = int64_t{1} << 22;
  check_size(shape);
  GraphWriter& writer = like.writer();
  const Value values = compute("twiddles", writer, {}, [&](Definition& d) {
    d.add(map_stage(shape, [&](const Indices& i) { return cast(like.dtype(), body(i)); }));
  });
  const std::optional<Tensor> known =
      element_count(shape)->range.max <= kLargestStored ? writer.constant_of(values.id()) : std::nullopt;
  return known ? Value(writer, writer.add_constant(*known)) : values;
}

// An entry of the DFT matrix in real form: the weight of part `from` of point j in part `to` of bin k. `sign`
// is the exponent's: -1 for a forward transform and 1 for an inverse.
Expr matrix_entry(const Expr& from, const Expr& j, const Expr& to, const Expr& k, const Expr& length,
                  int64_t sign) {
  const Expr entry = on_circle(select(equal(from, to), 0, 1), j * k * sign, length);
  return select(from > to, -entry, entry);
}

// Elementwise complex product of x [..., 2, points] and `factors`, which broadcast to x's shape.
Value multiply_complex(const Value& x, const Value& factors) {
  const Shape shape = x.shape();
  return compute("turn", x.writer(), {x, add_node(op::Broadcast{shape}, {factors})}, [&](Definition& d) {
    d.add(map_stage(shape, [&](const Indices& i) {
      const auto at = [&](int64_t tensor, const Expr& own) {
        Indices indices = i;
        indices.end()[-2] = own;
        return d.at(tensor, indices);
      };
      const Expr& own = i.end()[-2];
      const Expr crossed = at(0, 1 - own) * at(1, 1);
      return at(0, own) * at(1, 0) + select(own < 1, -crossed, crossed);
    }));
  });
}

// The factor n1 to split off: the divisor in 2..64 nearest to min(sqrt(length), 32), or 0 if there is none.
int64_t radix_of(int64_t length) {
  int64_t best = 0;
  const auto distance = [&](int64_t radix) {
    return std::abs(std::log(static_cast<double>(radix) / std::min(std::sqrt(length), 32.0)));
  };
  for (int64_t radix = 2; radix <= kLongestMatrix; ++radix) {
    if (length % radix == 0 && (best == 0 || distance(radix) < distance(best))) best = radix;
  }
  return best;
}

Value by_chirp(const Value& x, int64_t sign);

// From [rows, parts, length] to [rows, 2, bins].
Value transform(const Value& x, int64_t sign, const Expr& bins) {
  const Expr rows = x.extent(0);
  const Expr parts = x.extent(1);
  const Expr length = x.extent(2);
  if (length->range.max <= kLongestMatrix) {
    const Value matrix = table(x, {parts, length, 2, bins}, [&](const Indices& i) {
      return matrix_entry(i[0], i[1], i[2], i[3], length, sign);
    });
    return reshape(add_node(op::MatMul{}, {reshape(x, {rows, parts * length}),
                                           reshape(matrix, {parts * length, 2 * bins})}),
                   {rows, 2, bins});
  }
  const int64_t first = radix_of(length.as_integer().value_or(1));
  if (first == 0) return slice(by_chirp(extend(x, {rows, 2, length}), sign), 2, 0, bins);
  const Expr rest = length / first;
  const Value matrix = table(x, {first, 2, parts, first}, [&](const Indices& i) {
    return matrix_entry(i[2], i[3], i[1], i[0], first, sign);
  });
  const Value columns = add_node(
      op::MatMul{}, {reshape(matrix, {2 * first, parts * first}), reshape(x, {rows, parts * first, rest})});
  const Value turns = table(x, {first, 2, rest},
                            [&](const Indices& i) { return on_circle(i[1], i[0] * i[2] * sign, length); });
  const Value turned = multiply_complex(reshape(columns, {rows, first, 2, rest}), turns);
  const Expr kept = ceil_div(bins, first);
  const Value lines = transform(reshape(turned, {rows * first, 2, rest}), sign, kept);
  return slice(
      reshape(transpose(reshape(lines, {rows, first, 2, kept}), {0, 2, 3, 1}), {rows, 2, kept * first}), 2, 0,
      bins);
}

// Bluestein's algorithm. j*k = (j*j + k*k - (k-j)*(k-j)) / 2, so the transform is a multiplication by a
// chirp, a convolution, and another multiplication by the chirp.
Value by_chirp(const Value& x, int64_t sign) {
  const Expr length = x.extent(2);
  const auto size =
      static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * range_over_sizes(length).max - 1)));
  const Value chirp = table(
      x, {2, length}, [&](const Indices& i) { return on_circle(i[0], i[1] * i[1] * sign, 2 * length); });
  const Value filter = table(x, {1, 2, size}, [&](const Indices& i) {
    const Expr distance = min(i[2], size - i[2]);
    return select(distance < length, on_circle(i[1], distance * distance * -sign, 2 * length), 0) / size;
  });
  const Value spectrum = transform(extend(multiply_complex(x, chirp), {x.extent(0), 2, size}), -1, size);
  const Value sums = transform(multiply_complex(spectrum, transform(filter, -1, size)), 1, size);
  return multiply_complex(slice(sums, 2, 0, length), chirp);
}

// Prepares a one-sided spectrum for the inverse transform. Each bin also stands for its conjugate, so it is
// doubled, except for the DC and Nyquist bins.
Value with_mirror_images(const Value& x, const Expr& length) {
  const Expr points = settle(min(x.extent(2), length / 2 + 1));
  return slice(x, 2, 0, points) *
         table(x, {points}, [&](const Indices& i) { return select(equal(2 * i[0] % length, 0), 1, 2); });
}

}  // namespace

Value fourier(const Value& x, const Expr& length, bool inverse, bool halved) {
  if (!holds_always(length >= 1)) throw Unsuited("a transform's length must be at least 1", length >= 1);
  const Expr parts = x.extent(-1);
  if (!parts.is(1) && !parts.is(2))
    throw bad_input("the last axis of " + to_string(x.type()) + " must be 1 or 2");
  Shape shape = x.shape();
  shape.resize(shape.size() - 2);
  const Expr rows = element_count(shape);
  const bool to_real = inverse && halved;
  Value planes = transpose(reshape(widened(x), {rows, x.extent(-2), parts}), {0, 2, 1});
  if (to_real) planes = with_mirror_images(planes, length);
  const Expr bins = halved && !inverse ? length / 2 + 1 : length;
  Value result = transform(extend(planes, {rows, parts, length}), inverse ? 1 : -1, bins);
  if (to_real) result = slice(result, 1, 0, 1);
  if (inverse) result = result / cast(tensor_of_extents(x.writer(), {length}, {}), result.dtype());
  shape.insert(shape.end(), {bins, result.extent(1)});
  return cast(reshape(transpose(result, {0, 2, 1}), shape), x.dtype());
}

}  // namespace hone::onnx_import
