// A short transform is a product with its matrix, which the GEMM runs near the processor's peak. A longer one
// is cut into short ones by Cooley and Tukey's rule. With n = n1 * n2, and the points as a matrix [n1, n2]:
//
//   1. transform the columns           400 = 20 * 20: 20 transforms of 20 points,
//   2. turn entry (k1, j2) by k1*j2/n
//   3. transform the rows              and 20 more
//   4. read the result by columns
//
// A length with a large prime factor, or a dynamic one, is a convolution with a chirp (Bluestein), which
// takes two transforms of a power of two.
//
// Inside, complex numbers lie in planes: [rows, 2, points].
#include "compiler/import/onnx/fourier.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "compiler/graph/shapes.h"
#include "compiler/import/onnx/rows.h"

namespace hone::onnx_import {
namespace {

constexpr int64_t kLongestMatrix = 64;

// Part 0 or 1 of the point on the unit circle at `above / below` of a turn, in float64.
Expr on_circle(const Expr& part, const Expr& above, const Expr& below) {
  const Expr angle = real(2 * std::numbers::pi, {DType::float64}) * cast(DType::float64, above % below) /
                     cast(DType::float64, below);
  return select(part < 1, apply(Op::cos, {angle}), apply(Op::sin, {angle}));
}

// A constant where it can be. Constant folding would leave a large one to run time.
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

// How part `from` of point j enters part `to` of bin k. `sign` is that of the angles.
Expr matrix_entry(const Expr& from, const Expr& j, const Expr& to, const Expr& k, const Expr& length,
                  int64_t sign) {
  const Expr entry = on_circle(select(equal(from, to), 0, 1), j * k * sign, length);
  return select(from > to, -entry, entry);
}

// Of [..., 2, points] by factors that broadcast to it.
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

// The first factor to split off, or 0 if there is none that is short enough.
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

// j*k = (j*j + k*k - (k-j)*(k-j)) / 2, so the transform is a convolution between two multiplications by a
// chirp.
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

// The bins of a half spectrum stand for their mirror images too, except those that are their own.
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
