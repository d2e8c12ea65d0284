// Operators that only move elements, and so keep their scale.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/graph/functions.h"
#include "compiler/graph/shapes.h"
#include "compiler/import/reshapes.h"
#include "compiler/import/tflite/rescale.h"

namespace hone::tflite_import {
namespace {

using file::Code;

Value import_reshape(const Call& c) {
  const bool from_input = c.has(1) && c[1].value.rank() == 1;
  const Shape shape = from_input ? c.extents(1) : shape_of(integers_in(c.options<file::Reshape>().shape()));
  return reshape(c[0].value, completed(shape, c[0].value.type()));
}

Value import_squeeze(const Call& c) {
  return squeeze_given_or_all(c[0].value, integers_in(c.options<file::Squeeze>().axes()));
}

// The inputs of a CONCATENATION or PACK, requantised to the result's scale and zero point.
std::vector<Value> parts_of(const Call& c) {
  std::vector<Value> parts;
  for (size_t input = 0; input < c.input_count(); ++input) {
    const Operand& part = c[input];
    parts.push_back(part.value);
    if (part.scales.empty() || c.result().scales.empty() || size_of(part.dtype) > 2 ||
        (part.scale() == c.result().scale() && part.zero_point() == c.result().zero_point()))
      continue;
    if (!part.has_bytes() || !c.result().has_bytes())
      throw bad_input("its 16-bit inputs must have its result's scale and zero point");
    const float factor = part.scale() * (1 / c.result().scale());
    parts.back() = look_up(part.value, c.result(), [&](int64_t byte) {
      return std::round(static_cast<float>(byte) * factor - static_cast<float>(part.zero_point()) * factor);
    });
  }
  return parts;
}

Value import_concatenation(const Call& c) {
  const auto& options = c.options<file::Concat>();
  if (options.activation() != 0) throw bad_input("its fused activation is not supported");
  std::vector<Value> parts = parts_of(c);
  if (c[0].value.rank() != 4 || normalize_axis(options.axis(), 4) != 3) return concat(parts, options.axis());
  std::ranges::transform(parts, parts.begin(), to_planes);
  return from_planes(concat(parts, 1));
}

// `amounts` has a (before, after) pair for each axis.
Value pad(const Value& x, const Shape& amounts, op::PadMode mode, const Expr& value = {}) {
  if (std::ssize(amounts) != 2 * x.rank())
    throw bad_input("its padding does not suit " + to_string(x.type()));
  Shape before;
  Shape after;
  for (const int64_t axis : x.rank() == 4 ? Integers{0, 3, 1, 2} : axes_from(0, x.rank())) {
    before.push_back(amounts[2 * axis]);
    after.push_back(amounts[2 * axis + 1]);
  }
  return x.rank() == 4 ? from_planes(padded(to_planes(x), before, after, mode, value))
                       : padded(x, before, after, mode, value);
}

Expr zero_of(const Operand& x) { return integer(x.scales.empty() ? 0 : x.zero_point(), {x.dtype}); }

Value import_pad(const Call& c) {
  if (c.has(2) && (c[2].dtype != c[0].dtype || c.constant(2).size() != 1))
    throw bad_input("its value must be one number of the data's type");
  return pad(c[0].value, c.extents(1), op::PadMode::constant,
             c.has(2) ? constant_at(c.constant(2), 0) : zero_of(c[0]));
}

Value import_mirror_pad(const Call& c) {
  const Shape amounts = c.extents(1);
  Value x = c[0].value;
  const int8_t mode = c.options<file::MirrorPad>().repeats_edge();
  if (mode != 0 && mode != 1)
    throw bad_input("its mode " + std::to_string(mode) + " is neither REFLECT nor SYMMETRIC");
  if (mode == 0 || std::ssize(amounts) != 2 * x.rank()) return pad(x, amounts, op::PadMode::reflect);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    std::vector<Value> parts{x};
    if (!amounts[2 * axis].is(0))
      parts.insert(parts.begin(), slice(x, axis, amounts[2 * axis] - 1, amounts[2 * axis], -1));
    if (!amounts[2 * axis + 1].is(0))
      parts.push_back(slice(x, axis, x.extent(axis) - 1, amounts[2 * axis + 1], -1));
    x = concat(parts, axis);
  }
  return x;
}

Value import_slice(const Call& c) {
  Value x = c[0].value;
  const Shape starts = c.extents(1);
  const Shape sizes = c.extents(2);
  if (std::ssize(starts) != x.rank() || sizes.size() != starts.size())
    throw bad_input("its starts and sizes do not suit " + to_string(x.type()));
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    x = slice(x, axis, starts[axis], sizes[axis].is(-1) ? x.extent(axis) - starts[axis] : sizes[axis]);
  return x;
}

// Follows NumPy's indexing. Each mask in the options has one bit for each entry of the starts, ends and
// steps.
Value import_strided_slice(const Call& c) {
  const auto& options = c.options<file::StridedSlice>();
  const Shape starts = c.extents(1);
  const Shape ends = c.extents(2);
  const Integers steps = c.integers(3);
  const int count = static_cast<int>(steps.size());
  if (starts.size() != steps.size() || ends.size() != steps.size() || count > kMaxRank ||
      std::ranges::count(steps, 0) > 0 || options.relative_end())
    throw bad_input("its starts, ends and steps are not supported");
  Value x = c[0].value;
  for (int64_t entry = 0, axis = 0; entry < count; ++entry, ++axis) {
    const auto is = [&](int mask) { return (mask >> entry & 1) != 0; };
    if (is(options.ellipsis())) {
      axis = x.rank() - 1;
      for (int64_t later = entry + 1; later < count; ++later) axis -= 1 - (options.new_axes() >> later & 1);
      continue;
    }
    if (is(options.new_axes())) {
      x = unsqueeze(x, {axis});
      continue;
    }
    const Expr extent = x.extent(axis);
    const int64_t back = steps[entry] < 0 ? 1 : 0;
    const auto place = [&](const Expr& index) {
      return min(max(select(index < 0, index + extent, index), -back), extent - back);
    };
    const Expr start = is(options.from_start()) ? back * (extent - 1) : place(starts[entry]);
    const Expr end = is(options.to_end()) ? (1 - back) * extent - back : place(ends[entry]);
    if (is(options.dropped_axes())) {
      x = squeeze(slice(x, axis, start, 1), {axis});
      --axis;
    } else {
      x = slice(x, axis, start, max(ceil_div((end - start) * (1 - 2 * back), std::abs(steps[entry])), 0),
                steps[entry]);
    }
  }
  return x;
}

Outputs split(const Value& x, int64_t axis, const Shape& sizes) {
  Outputs parts;
  Expr start = 0;
  for (const Expr& size : sizes) {
    parts.push_back(slice(x, axis, start, size));
    start = start + size;
  }
  if (!same_extent(start, x.extent(axis)))
    throw bad_input("its parts do not add up to " + to_string(x.type()));
  return parts;
}

Outputs import_split(const Call& c) {
  return split(c[1].value, c.integer(0),
               Shape(c.result_count(), c[1].value.extent(c.integer(0)) / c.result_count()));
}

// A size of -1 takes what the others leave.
Outputs import_split_v(const Call& c) {
  Shape sizes = c.extents(1);
  if (const auto open = std::ranges::find(sizes, Expr(-1)); open != sizes.end()) {
    *open = 0;
    *open = c[0].value.extent(c.integer(2)) - std::accumulate(sizes.begin(), sizes.end(), Expr(0));
  }
  return split(c[0].value, c.integer(2), sizes);
}

Outputs import_unpack(const Call& c) {
  const int64_t axis = c.options<file::Unpack>().axis();
  Outputs parts = split(c[0].value, axis, Shape(c.result_count(), 1));
  for (Value& part : parts) part = squeeze(part, {axis});
  return parts;
}

// The core gathers count a negative index from the end, but TFLite's must fail on one. So a negative index is
// replaced with one that is past the end of any axis.
Value indices_of(const Call& c) {
  const Value& given = c[1].value;
  if (!is_signed_integer(given.dtype())) return given;
  if (const std::optional<Tensor> known = c.writer().constant_of(given.id())) {
    for (int64_t i = 0; i < known->size(); ++i) {
      if (known->integer_at(i) < 0)
        throw bad_input("its index " + std::to_string(known->integer_at(i)) + " is negative");
    }
    return given;
  }
  const bool is_wide = given.dtype() == DType::int64;
  return map("from_start", {is_wide ? given : cast(given, DType::int32)}, [&](const std::vector<Expr>& x) {
    return select(x[0] < 0, integer(is_wide ? kMaxElements : INT32_MAX, x[0]->type), x[0]);
  });
}

Value import_gather(const Call& c) {
  const auto& options = c.options<file::Gather>();
  if (options.batch_axes() != 0) throw bad_input("batch_dims is not supported");
  return add_node(op::Gather{normalize_axis(options.axis(), c[0].value.rank())}, {c[0].value, indices_of(c)});
}

Value import_shape(const Call& c) {
  const Shape shape = c[0].value.shape();
  return compute("shape", c.writer(), {}, [&](Definition& d) {
    d.add(map_stage({shape.size()}, [&](const Indices& i) {
      Expr extent = 0;
      for (size_t axis = 0; axis < shape.size(); ++axis)
        extent = select(equal(i[0], axis), shape[axis], extent);
      return cast(c.result().dtype, extent);
    }));
  });
}

Value import_tile(const Call& c) {
  Value x = c[0].value;
  const Shape times = c.extents(1);
  if (std::ssize(times) != x.rank()) throw bad_input("its multiples do not suit " + to_string(x.type()));
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    Shape copies = x.shape();
    Shape joined = copies;
    copies.insert(copies.begin() + axis, times[axis]);
    const Value repeated = add_node(op::Broadcast{copies}, {unsqueeze(x, {axis})});
    joined[axis] = joined[axis] * times[axis];
    x = reshape(repeated, joined);
  }
  return x;
}

Value import_transpose(const Call& c) {
  Integers order = c.integers(1);
  for (int64_t& axis : order) axis = normalize_axis(axis, c[0].value.rank());
  return transpose(c[0].value, order);
}

// An NHWC image's extents, and the height and width of its blocks. A rank-3 sequence is an image of width 1.
struct Blocked {
  Expr n, h, w, c;
  int64_t y = 1;
  int64_t x = 1;

  Blocked(const Value& data, const Integers& block) {
    if (data.rank() != std::ssize(block) + 2 || block.empty() || block.size() > 2 ||
        std::ranges::min(block) < 1 || std::ranges::max(block) > 1 << 12)
      throw bad_input("its block does not suit " + to_string(data.type()));
    n = data.extent(0), h = data.extent(1), w = block.size() > 1 ? data.extent(2) : 1, c = data.extent(-1);
    y = block[0], x = block.size() > 1 ? block[1] : 1;
  }
};

Value shuffle(const Value& x, const Shape& apart, const Integers& order, Shape joined) {
  if (x.rank() == 3) joined.erase(joined.begin() + 2);
  return reshape(transpose(reshape(x, apart), order), joined);
}

Value import_space_to_depth(const Call& c) {
  const Blocked b(c[0].value, Integers(2, c.options<file::SpaceToDepth>().block()));
  return shuffle(c[0].value, {b.n, b.h / b.y, b.y, b.w / b.x, b.x, b.c}, {0, 1, 3, 2, 4, 5},
                 {b.n, b.h / b.y, b.w / b.x, b.c * b.y * b.x});
}

Value import_depth_to_space(const Call& c) {
  const Blocked b(c[0].value, Integers(2, c.options<file::DepthToSpace>().block()));
  const Expr channels = b.c / (b.y * b.x);
  return shuffle(c[0].value, {b.n, b.h, b.w, b.y, b.x, channels}, {0, 1, 3, 2, 4, 5},
                 {b.n, b.h * b.y, b.w * b.x, channels});
}

// The paddings or crops in input 2, times `sign`, with zeros added for the batch and channel axes.
Integers spatial_amounts(const Call& c, int64_t sign) {
  Integers amounts(2);
  for (const int64_t amount : c.integers(2)) amounts.push_back(sign * amount);
  amounts.resize(amounts.size() + 2);
  return amounts;
}

Value import_space_to_batch(const Call& c) {
  const Value x = pad(c[0].value, shape_of(spatial_amounts(c, 1)), op::PadMode::constant, zero_of(c[0]));
  const Blocked b(x, c.integers(1));
  return shuffle(x, {b.n, b.h / b.y, b.y, b.w / b.x, b.x, b.c}, {2, 4, 0, 1, 3, 5},
                 {b.n * b.y * b.x, b.h / b.y, b.w / b.x, b.c});
}

Value import_batch_to_space(const Call& c) {
  const Blocked b(c[0].value, c.integers(1));
  const Expr n = b.n / (b.y * b.x);
  return pad(
      shuffle(c[0].value, {b.y, b.x, n, b.h, b.w, b.c}, {2, 3, 0, 4, 1, 5}, {n, b.h * b.y, b.w * b.x, b.c}),
      shape_of(spatial_amounts(c, -1)), op::PadMode::constant);
}

}  // namespace

OperatorTable shape_operators() {
  return {
      {Code::BATCH_TO_SPACE_ND, import_batch_to_space},
      {Code::BROADCAST_TO, [](const Call& c) { return add_node(op::Broadcast{c.extents(1)}, {c[0].value}); }},
      {Code::CONCATENATION, import_concatenation},
      {Code::DEPTH_TO_SPACE, import_depth_to_space},
      {Code::EXPAND_DIMS, [](const Call& c) { return unsqueeze(c[0].value, {c.integer(1)}); }},
      {Code::FILL, [](const Call& c) { return add_node(op::Broadcast{c.extents(0)}, {c[1].value}); }},
      {Code::GATHER, import_gather},
      {Code::GATHER_ND, [](const Call& c) { return add_node(op::GatherND{}, {c[0].value, indices_of(c)}); }},
      {Code::MIRROR_PAD, import_mirror_pad},
      {Code::PACK, [](const Call& c) { return stack(parts_of(c), c.options<file::Pack>().axis()); }},
      {Code::PAD, import_pad},
      {Code::PADV2, import_pad},
      {Code::RESHAPE, import_reshape},
      {Code::SHAPE, import_shape},
      {Code::SLICE, import_slice},
      {Code::SPACE_TO_BATCH_ND, import_space_to_batch},
      {Code::SPACE_TO_DEPTH, import_space_to_depth},
      {Code::SPLIT, import_split},
      {Code::SPLIT_V, import_split_v},
      {Code::SQUEEZE, import_squeeze},
      {Code::STRIDED_SLICE, import_strided_slice},
      {Code::TILE, import_tile},
      {Code::TRANSPOSE, import_transpose},
      {Code::UNPACK, import_unpack},
  };
}

}  // namespace hone::tflite_import
