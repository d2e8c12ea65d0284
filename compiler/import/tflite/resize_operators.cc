// Resizing, one spatial axis after the other.
#include <algorithm>
#include <cmath>

#include "compiler/import/tflite/call.h"

namespace hone::tflite_import {
namespace {

using file::Code;

constexpr int64_t kLargest = 1 << 16;
constexpr int64_t kOne = 1 << 10;  // For int8, positions and weights are in so many parts.

struct Axis {
  int64_t number = 0;
  int64_t from = 0;
  int64_t to = 0;
  bool aligns_corners = false;

  // How far the source moves for so many results.
  std::pair<int64_t, int64_t> slope() const {
    return aligns_corners && to > 1 ? std::pair(from - 1, to - 1) : std::pair(from, to);
  }
  float scale() const { return static_cast<float>(slope().first) / static_cast<float>(slope().second); }

  Value pick(const Value& image, const std::vector<double>& places) const {
    Tensor indices(DType::int32, {to});
    for (int64_t i = 0; i < to; ++i)
      indices.set_real(i, std::clamp(places[i], 0.0, static_cast<double>(from - 1)));
    return add_node(op::Gather{number}, {image, {image.writer(), image.writer().add_constant(indices)}});
  }
};

std::vector<Axis> axes_of(const Call& c, bool aligns_corners) {
  const Integers sizes = c.integers(1);
  const Value& image = c[0].value;
  std::vector<Axis> axes;
  for (const int64_t axis : {1, 2}) {
    if (image.rank() != 4 || sizes.size() != 2 || image.extent(axis).as_integer() < 1 ||
        sizes[axis - 1] < 1 || sizes[axis - 1] > kLargest)
      throw bad_input("it takes an image of a fixed size, and two extents in 1.." + std::to_string(kLargest));
    axes.push_back({axis, image.extent(axis)->integer, sizes[axis - 1], aligns_corners});
  }
  return axes;
}

Value import_nearest(const Call& c) {
  const auto& options = c.options<file::Nearest>();
  Value image = c[0].value;
  for (const Axis& axis : axes_of(c, options.align_corners())) {
    std::vector<double> places(axis.to);
    for (int64_t i = 0; i < axis.to; ++i) {
      const float place = (static_cast<float>(i) + (options.half_pixels() ? 0.5F : 0)) * axis.scale();
      places[i] = options.align_corners() ? std::round(place) : std::floor(place);
    }
    image = axis.pick(image, places);
  }
  return image;
}

Value import_bilinear(const Call& c) {
  const auto& options = c.options<file::Bilinear>();
  if (options.align_corners() && options.half_pixels())
    throw bad_input("it has both align_corners and half_pixel_centers, and may have only one");
  const bool in_integers = c.is_of_bytes(1) && c[0].was_signed;
  const DType dtype = in_integers ? DType::int32 : DType::float32;
  const double one = in_integers ? kOne : 1;
  Value image = in_integers ? c[0].value : c[0].real();
  for (const Axis& axis : axes_of(c, options.align_corners())) {
    const int64_t step = (kOne * axis.slope().first + axis.slope().second / 2) / axis.slope().second;
    const int64_t start = options.half_pixels() ? step / 2 - kOne / 2 : 0;
    const float half = options.half_pixels() ? 0.5F : 0;
    std::vector<double> lower;
    std::vector<double> upper;
    std::vector<double> weights;
    for (int64_t i = 0; i < axis.to; ++i) {
      const double place = in_integers ? static_cast<double>(i * step + start) / one
                                       : (static_cast<float>(i) + half) * axis.scale() - half;
      lower.push_back(std::floor(place));
      upper.push_back(std::ceil(place));
      weights.push_back((place - lower.back()) * one);
    }
    const Value first = cast(axis.pick(image, lower), dtype);
    image = first * first.scalar(one) + (cast(axis.pick(image, upper), dtype) - first) *
                                            add_numbers(c.writer(), dtype, weights, 3 - axis.number);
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
