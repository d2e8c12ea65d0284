// Pack and Unpack. Along an axis, each group of codes forms the digits of one number in base `radix`, lowest
// digit first. Those numbers are concatenated into words, lowest bit first. With radix 3 and groups of 2, a
// number takes 4 bits, so the codes 2 1 0 2 give the numbers 5 and 6, and the byte 0x65.
#include <algorithm>
#include <bit>

#include "compiler/import/onnx/operator_table.h"

namespace hone::onnx_import {
namespace {

struct Grouping {
  int64_t axis = 0;
  int64_t radix = 0;
  int64_t size = 1;
  int64_t bits = 0;  // The width of one group's number.

  explicit Grouping(const Call& c) : axis(normalize_axis(c.integer("axis", -1), c[0].rank())) {
    radix = c.has("bits") ? int64_t{1} << std::clamp<int64_t>(c.get<int64_t>("bits"), 0, 9)
                          : c.get<int64_t>("radix");
    if (!c.has("bits")) size = c.get<int64_t>("group_size");
    if (radix < 2 || radix > 256 || size < 1)
      throw bad_input("its bits, radix or group size is out of range");
    int64_t count = 1;
    for (int64_t digit = 0; digit < size; ++digit) {
      if (__builtin_mul_overflow(count, radix, &count)) throw bad_input("a group must fit in 63 bits");
    }
    bits = std::bit_width(static_cast<uint64_t>(count - 1));
  }

  Expr words_for(const Expr& codes, DType word) const {
    return ceil_div(ceil_div(codes, size) * bits, 8 * size_of(word));
  }

  Expr weight_of(const Expr& digit) const {
    Expr weight = 1;
    for (int64_t k = 1, power = 1; k < size; ++k) weight = select(equal(digit, k), power *= radix, weight);
    return weight;
  }
};

Indices with(Indices indices, int64_t axis, const Expr& index) {
  indices[axis] = index;
  return indices;
}

// Adds a stage that reads the `from`-bit numbers along an axis as one bit stream, and splits the stream into
// `count` numbers of `to` bits.
int64_t recut(Definition& d, int64_t tensor, int64_t axis, int64_t from, int64_t to, const Expr& count) {
  const Shape shape = with(d.type_of(tensor).shape, axis, count);
  return d.add(reduce_stage(shape, Reduction::sum, {to}, [&](const Indices& i, const Indices& r) {
    const Expr place = i[axis] * to + r[0];
    const Expr number = read_or(d, tensor, with(i, axis, place / from), 0);
    return apply(Op::shift_left,
                 {apply(Op::bit_and, {apply(Op::shift_right, {number, place % from}), 1}), r[0]});
  }));
}

Value import_pack(const Call& c) {
  const Grouping g(c);
  const int64_t type = c.integer("output_type", 2);
  if (c[0].dtype() != DType::uint8 || (type != 2 && type != 12))
    throw bad_input("it packs uint8 into uint8 or uint32");
  const DType word = type == 2 ? DType::uint8 : DType::uint32;
  const Expr codes = c[0].extent(g.axis);
  return cast(compute("pack", c.writer(), {cast(c[0], DType::int64)},
                      [&](Definition& d) {
                        const int64_t groups = d.add(reduce_stage(
                            with(c[0].shape(), g.axis, ceil_div(codes, g.size)), Reduction::sum, {g.size},
                            [&](const Indices& i, const Indices& r) {
                              return read_or(d, 0, with(i, g.axis, i[g.axis] * g.size + r[0]), 0) *
                                     g.weight_of(r[0]);
                            }));
                        recut(d, groups, g.axis, g.bits, 8 * size_of(word), g.words_for(codes, word));
                      }),
              word);
}

Value import_unpack(const Call& c) {
  const Grouping g(c);
  const DType word = c[0].dtype();
  const Expr codes = c.extent(1);
  if ((word != DType::uint8 && word != DType::uint32) ||
      !same_extent(c[0].extent(g.axis), g.words_for(codes, word)))
    throw bad_input(to_string(c[0].type()) + " does not hold " + to_string(codes) + " codes");
  return cast(compute("unpack", c.writer(), {cast(c[0], DType::int64)},
                      [&](Definition& d) {
                        const int64_t groups =
                            recut(d, 0, g.axis, 8 * size_of(word), g.bits, ceil_div(codes, g.size));
                        d.add(map_stage(with(c[0].shape(), g.axis, codes), [&](const Indices& i) {
                          return d.at(groups, with(i, g.axis, i[g.axis] / g.size)) /
                                 g.weight_of(i[g.axis] % g.size) % g.radix;
                        }));
                      }),
              DType::uint8);
}

}  // namespace

OperatorTable packing_operators() { return {{"Pack", import_pack}, {"Unpack", import_unpack}}; }

}  // namespace hone::onnx_import
