// Resizes one spatial axis at a time. The source indices and interpolation weights are separate tensors, so
// they fold to constant tables when the extents are fixed.
#include "compiler/expr/extents.h"
#include "compiler/graph/unsuited_sizes.h"
#include "compiler/import/tflite/call.h"

namespace hone::tflite_import {
namespace {

using file::Code;

constexpr int64_t kLargest = 1 << 16;
constexpr int64_t kOne = 1 << 10;  // 1.0 in the fixed-point positions and weights that int8 uses.

// A function of an output index along one axis.
using Formula = std::function<Expr(const Expr&)>;

Expr to_float(const Expr& index) { return cast(DType::float32, index); }

struct Axis {
  int64_t number = 0;
  Expr from;
  Expr to;
  bool aligns_corners = false;

  // The input distance for each unit of output distance, as a numerator and a denominator.
  std::pair<Expr, Expr> slope() const {
    const Expr less = aligns_corners ? settle(select(to > 1, 1, 0)) : 0;
    return {from - less, to - less};
  }
  Expr scale() const { return to_float(slope().first) / to_float(slope().second); }

  Value tabulate(GraphWriter& writer, const Formula& formula) const {
    return compute("resize_table", writer, {}, [&](Definition& d) {
      d.add(map_stage({to}, [&](const Indices& i) { return formula(i[0]); }));
    });
  }

  Value pick(const Value& image, const Formula& place) const {
    const Value indices = tabulate(image.writer(), [&](const Expr& i) {
      return cast(DType::int32, min(max(cast(DType::int64, place(i)), 0), from - 1));
    });
    return add_node(op::Gather{number}, {image, indices});
  }
};

std::vector<Axis> axes_of(const Call& c, bool aligns_corners) {
  const Shape sizes = c.extents(1);
  const Value& image = c[0].value;
  const std::string rule =
      "it takes an image that is not empty, and two extents in 1.." + std::to_string(kLargest);
  if (image.rank() != 4 || sizes.size() != 2) throw bad_input(rule);
  std::vector<Axis> axes;
  for (const int64_t axis : {1, 2}) {
    const Expr& to = sizes[axis - 1];
    const Expr suits = image.extent(axis) >= 1 && to >= 1 && to <= kLargest;
    if (!holds_always(suits)) throw Unsuited(rule, suits);
    axes.push_back({axis, image.extent(axis), to, aligns_corners});
  }
  return axes;
}

Value import_nearest(const Call& c) {
  const auto& options = c.options<file::Nearest>();
  Value image = c[0].value;
  for (const Axis& axis : axes_of(c, options.align_corners())) {
    image = axis.pick(image, [&](const Expr& i) {
      const Expr place = (to_float(i) + real(options.half_pixels() ? 0.5 : 0)) * axis.scale();
      const Expr below = apply(Op::floor, {place});
      return options.align_corners() ? select(place - below < real(0.5), below, below + 1) : below;
    });
  }
  return image;
}

// The two input positions that an output lies between, and the upper one's weight.
struct Neighbours {
  Expr lower;
  Expr upper;
  Expr weight;
};

Neighbours neighbours_in_integers(const Axis& axis, const Expr& i, bool half_pixels) {
  const auto [rise, run] = axis.slope();
  const Expr step = (kOne * rise + run / 2) / run;
  const Expr place = i * step + (half_pixels ? step / 2 - kOne / 2 : 0);
  return {place / kOne, ceil_div(place, kOne), cast(DType::int32, place % kOne)};
}

Neighbours neighbours_in_floats(const Axis& axis, const Expr& i, bool half_pixels) {
  const Expr half = real(half_pixels ? 0.5 : 0);
  const Expr place = (to_float(i) + half) * axis.scale() - half;
  const Expr lower = apply(Op::floor, {place});
  return {lower, apply(Op::ceil, {place}), place - lower};
}

Value import_bilinear(const Call& c) {
  const auto& options = c.options<file::Bilinear>();
  if (options.align_corners() && options.half_pixels())
    throw bad_input("it has both align_corners and half_pixel_centers, and may have only one");
  const bool in_integers = c.is_of_bytes(1) && c[0].was_signed;
  const auto neighbours = in_integers ? neighbours_in_integers : neighbours_in_floats;
  Value image = in_integers ? c[0].value : c[0].real();
  for (const Axis& axis : axes_of(c, options.align_corners())) {
    const auto each = [&](Expr Neighbours::* part) -> Formula {
      return [&, part](const Expr& i) { return neighbours(axis, i, options.half_pixels()).*part; };
    };
    const Value weight =
        unsqueeze(axis.tabulate(c.writer(), each(&Neighbours::weight)), axes_from(1, 4 - axis.number));
    const Value lower = cast(axis.pick(image, each(&Neighbours::lower)), weight.dtype());
    const Value upper = cast(axis.pick(image, each(&Neighbours::upper)), weight.dtype());
    // Each neighbour is weighted on its own, since the difference of two floats may overflow.
    image = lower * (weight.scalar(in_integers ? kOne : 1) - weight) + upper * weight;
  }
  if (!in_integers) return c.finish(image);
  return map("average", {image}, [](const std::vector<Expr>& x) {
    const Expr is_negative = cast(DType::int32, x[0] < 128 * kOne * kOne);
    return cast(DType::uint8, apply(Op::shift_right, {x[0] + kOne * kOne / 2 - is_negative, 20}));
  });
}

}  // namespace

OperatorTable resize_operators() {
  return {{Code::RESIZE_BILINEAR, import_bilinear}, {Code::RESIZE_NEAREST_NEIGHBOR, import_nearest}};
}

}  // namespace hone::tflite_import
