// Resize and Upsample, as a separable filter that is applied one axis at a time. Each axis's source indices
// and weights are separate tensors, so they fold to constant tables when the extents are fixed. For example,
// in a linear half_pixel resize from 2 to 4, output 1 lies at source coordinate 0.25. Its first source index
// is 0, and its weights are 0.75 and 0.25.
#include <algorithm>
#include <cmath>

#include "compiler/expr/extents.h"
#include "compiler/graph/shapes.h"
#include "compiler/graph/unsuited_sizes.h"
#include "compiler/import/float_extents.h"
#include "compiler/import/onnx/operator_table.h"

namespace hone::onnx_import {
namespace {

constexpr Type kDouble{DType::float64};
constexpr int64_t kMaxTaps = 4096;

Expr to_double(const Expr& value) { return cast(DType::float64, value); }
Expr number(double value) { return real(value, kDouble); }

struct Axis {
  int64_t number = 0;
  Expr from;
  Expr to;
  std::optional<double> scale;  // If absent, the scale is exactly to / from.
  double start = 0;             // Of the region of interest.
  double end = 1;
};

class Resizer {
 public:
  Resizer(const Call& c, bool is_old)
      : c_(c),
        mode_(c.choice("mode", {"nearest", "linear", "cubic", "bilinear"})),
        mapping_(is_old
                     ? "asymmetric"
                     : c.choice("coordinate_transformation_mode",
                                {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                 "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        rounding_(is_old ? "old"
                         : c.choice("nearest_mode",
                                    {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})) {}

  Value resize(std::vector<Axis> axes) const {
    for (const Axis& axis : axes) {
      const Expr has_source = axis.from > 0 || axis.to <= 0;
      if (!holds_always(has_source)) throw Unsuited("it has no elements to resize", has_source);
    }
    const bool crops = mapping_ == "tf_crop_and_resize";
    std::erase_if(axes, [&](const Axis& axis) {
      return axis.from == axis.to && axis.scale.value_or(1) == 1 &&
             (!crops || (axis.start == 0 && axis.end == 1));
    });
    const DType dtype = c_[0].dtype();
    Value x = c_[0];
    if (mode_ == "nearest") {
      x = pick_nearest(x, axes);
    } else {
      x = cast(x, dtype == DType::float32 || size_of(dtype) < 4 ? DType::float32 : DType::float64);
      x = cast(axes.empty() ? x : interpolate(x, axes), dtype);
    }
    for (const Axis& axis : crops ? axes : std::vector<Axis>()) {
      const Value inside = table({axis.to}, [&](const Indices& i) {
        return source_of(axis, i[0]) >= 0 && source_of(axis, i[0]) <= to_double(axis.from - 1);
      });
      x = call("where", {unsqueeze(inside, axes_from(1, x.rank() - axis.number)), x,
                         x.scalar(c_.real("extrapolation_value", 0))});
    }
    return x;
  }

 private:
  Value table(const Shape& shape, const std::function<Expr(const Indices&)>& body) const {
    return compute("resize_table", c_.writer(), {}, [&](Definition& d) { d.add(map_stage(shape, body)); });
  }

  // Divides an output coordinate by the scale. A given scale is a float32, so the quotient is rounded to
  // float32 too: 11 / 1.1f must be 10.
  static Expr unscaled(const Axis& axis, const Expr& position) {
    if (axis.scale) return to_double(cast(DType::float32, position / number(*axis.scale)));
    return position * to_double(axis.from) / to_double(axis.to);
  }

  Expr source_of(const Axis& axis, const Expr& output) const {
    const Expr position = to_double(output);
    const Expr last = to_double(axis.from - 1);
    Expr spread = position * last / to_double(max(axis.to - 1, 1));
    Expr centred = unscaled(axis, position + number(0.5)) - number(0.5);
    if (mapping_ == "asymmetric") return unscaled(axis, position);
    if (mapping_ == "align_corners") return spread;
    if (mapping_ == "tf_half_pixel_for_nn") return centred + number(0.5);
    if (mapping_ == "pytorch_half_pixel") return select(axis.to > 1, centred, 0);
    if (mapping_ == "half_pixel_symmetric")
      return centred + (to_double(axis.from) - unscaled(axis, to_double(axis.to))) / 2;
    if (mapping_ == "half_pixel") return centred;
    return select(axis.to > 1, number(axis.start) * last + spread * number(axis.end - axis.start),
                  number((axis.start + axis.end) / 2) * last);
  }

  Expr nearest_to(const Axis& axis, const Expr& output) const {
    const Expr source = source_of(axis, output);
    if (rounding_ == "round_prefer_floor") return apply(Op::ceil, {source - number(0.5)});
    if (rounding_ == "round_prefer_ceil") return apply(Op::floor, {source + number(0.5)});
    const bool up = rounding_ == "ceil" || (rounding_ == "old" && axis.scale.value_or(1) < 1);
    return apply(up ? Op::ceil : Op::floor, {source});
  }

  static Expr clamped(const Expr& index, const Axis& axis) { return min(max(index, 0), axis.from - 1); }

  Value pick_nearest(const Value& x, const std::vector<Axis>& axes) const {
    std::vector<Value> operands{x};
    Shape shape = x.shape();
    for (const Axis& axis : axes) {
      operands.push_back(
          table({axis.to}, [&](const Indices& i) { return cast(DType::int64, nearest_to(axis, i[0])); }));
      shape[axis.number] = axis.to;
    }
    return compute("resize", c_.writer(), operands, [&](Definition& d) {
      d.add(map_stage(shape, [&](Indices i) {
        for (int64_t k = 0; k < std::ssize(axes); ++k)
          i[axes[k].number] = clamped(d.at(k + 1, {i[axes[k].number]}), axes[k]);
        return d.at(0, i);
      }));
    });
  }

  Expr filter(const Expr& distance) const {
    const Expr t = apply(Op::abs, {distance});
    if (mode_ != "cubic") return max(1 - t, 0);
    const Expr a = number(c_.real("cubic_coeff_a", -0.75));
    return select(t <= 1, ((a + 2) * t - (a + 3)) * t * t + 1,
                  select(t < 2, a * (((t - 5) * t + 8) * t - 4), 0));
  }

  // The factor by which antialiasing widens the filter, to span all the inputs that one output covers.
  double stretch_of(const Axis& axis) const {
    if (!c_.flag("antialias")) return 1;
    if (axis.scale) return std::max(1 / *axis.scale, 1.0);
    if (holds_always(axis.from <= axis.to)) return 1;
    if (!axis.from.as_integer() || !axis.to.as_integer())
      throw bad_input("antialiasing by a dynamic factor is not supported");
    return static_cast<double>(axis.from->integer) /
           static_cast<double>(std::max<int64_t>(axis.to->integer, 1));
  }

  // Two tables: each output's first source index [to], and its normalised weights [to, taps].
  std::pair<Value, Value> filter_tables(const Axis& axis, DType dtype) const {
    const double stretch = stretch_of(axis);
    if (stretch > kMaxTaps) throw bad_input("it shrinks too much to antialias");
    const auto reach = static_cast<int64_t>(std::ceil((mode_ == "cubic" ? 2 : 1) * stretch));
    const auto first_of = [&](const Expr& output) {
      return cast(DType::int64, apply(Op::floor, {source_of(axis, output)})) + 1 - reach;
    };
    const Value firsts = table({axis.to}, [&](const Indices& i) { return first_of(i[0]); });
    const Value raw = table({axis.to, 2 * reach}, [&](const Indices& i) {
      const Expr index = first_of(i[0]) + i[1];
      const Expr weight = filter((to_double(index) - source_of(axis, i[0])) / number(stretch));
      return c_.flag("exclude_outside") ? select(is_inside({index}, {axis.from}), weight, 0) : weight;
    });
    return {firsts, cast(raw / reduce(raw, Reduction::sum, {1}), dtype)};
  }

  // One kernel, with a stage for each axis. Resizing the last axis of planar (NCHW) data needs gathers, so it
  // is done when the tensor is smallest: after the axes that shrink, and before those that grow.
  Value interpolate(const Value& x, std::vector<Axis> axes) const {
    std::ranges::sort(axes, {}, [](const Axis& axis) {
      const bool grows = axis.to->range.max > axis.from->range.max;
      return std::pair(grows, grows ? -axis.number : axis.number);
    });
    std::vector<Value> operands{x};
    for (const Axis& axis : axes) {
      const auto [firsts, weights] = filter_tables(axis, x.dtype());
      operands.insert(operands.end(), {firsts, weights});
    }
    return compute("resize", c_.writer(), operands, [&](Definition& d) {
      Shape shape = x.shape();
      int64_t source = 0;
      int64_t firsts = 1;
      for (const Axis& axis : axes) {
        const auto term = [&](Indices i, const Indices& tap) {
          const Expr output = i[axis.number];
          i[axis.number] = clamped(d.at(firsts, {output}) + tap[0], axis);
          return d.at(source, i) * d.at(firsts + 1, {output, tap[0]});
        };
        const Expr taps = d.inputs[firsts + 1].shape[1];
        shape[axis.number] = axis.to;
        source =
            d.add(taps.is(2) ? map_stage(shape, [&](const Indices& i) { return term(i, {0}) + term(i, {1}); })
                             : reduce_stage(shape, Reduction::sum, {taps}, term));
        firsts += 2;
      }
    });
  }

  const Call& c_;
  std::string mode_;
  std::string mapping_;
  std::string rounding_;
};

Expr scaled_extent(const Expr& extent, double scale) {
  constexpr double kLargestScale = 1 << 24;
  if (!(scale > 0 && scale < kLargestScale))
    throw bad_input("a scale is not a positive number of a usable size");
  if (extent.as_integer())
    return static_cast<int64_t>(std::min<double>(
        static_cast<float>(static_cast<double>(extent->integer) * scale), 2.0 * kMaxElements));
  if (scale == 1) return extent;
  const std::optional<Expr> scaled = whole_part_of(cast(DType::float32, extent) * real(scale));
  if (!scaled)
    throw bad_input(to_string(extent) + " times " + std::to_string(scale) +
                    " is too intricate for a dynamic extent");
  return *scaled;
}

std::vector<Axis> axes_of(const Call& c, size_t given) {
  const Integers numbers = c.integers("axes", axes_from(0, c[0].rank()));
  normalize_axes(numbers, c[0].rank());
  if (numbers.size() != given)
    throw bad_input("it needs a scale or a size for each of " + std::to_string(numbers.size()) + " axes");
  std::vector<Axis> axes;
  for (const int64_t number : numbers)
    axes.push_back({normalize_axis(number, c[0].rank()), c[0].extent(number)});
  return axes;
}

std::vector<Axis> by_scales(const Call& c, const std::vector<double>& scales) {
  std::vector<Axis> axes = axes_of(c, scales.size());
  for (size_t k = 0; k < axes.size(); ++k) {
    axes[k].scale = scales[k];
    axes[k].to = scaled_extent(axes[k].from, scales[k]);
  }
  return axes;
}

std::vector<Axis> by_sizes(const Call& c, const Shape& sizes) {
  std::vector<Axis> axes = axes_of(c, sizes.size());
  for (size_t k = 0; k < axes.size(); ++k) axes[k].to = sizes[k];
  const std::string policy = c.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == "stretch" || axes.empty()) return axes;
  check_size(sizes);
  std::vector<double> ratios;
  for (const Axis& axis : axes) {
    if (axis.from.as_integer() < 1 || !axis.to.as_integer())
      throw bad_input("keeping the aspect ratio needs fixed extents");
    ratios.push_back(static_cast<double>(axis.to->integer) / static_cast<double>(axis.from->integer));
  }
  const double scale = policy == "not_larger" ? std::ranges::min(ratios) : std::ranges::max(ratios);
  for (Axis& axis : axes) {
    axis.scale = scale;
    axis.to =
        std::llround(std::min<double>(scale * static_cast<double>(axis.from->integer), 2.0 * kMaxElements));
  }
  return axes;
}

Value import_upsample(const Call& c) {
  return Resizer(c, true).resize(
      by_scales(c, c.has(1) ? c.numbers(1) : c.get<std::vector<double>>("scales")));
}

Value import_resize(const Call& c) {
  if (c.opset() < 11) return import_upsample(c);
  const auto is_given = [&](size_t input) { return c.has(input) && !element_count(c[input].shape()).is(0); };
  std::vector<Axis> axes = is_given(3) ? by_sizes(c, c.extents(3)) : by_scales(c, c.numbers(2));
  if (is_given(1) && c.has("coordinate_transformation_mode") &&
      c.get<std::string>("coordinate_transformation_mode") == "tf_crop_and_resize") {
    const std::vector<double> region = c.numbers(1);
    if (region.size() != 2 * axes.size())
      throw bad_input("its region needs a start and an end for each axis");
    for (size_t k = 0; k < axes.size(); ++k)
      std::tie(axes[k].start, axes[k].end) = std::pair(region[k], region[k + axes.size()]);
  }
  return Resizer(c, false).resize(axes);
}

}  // namespace

OperatorTable resize_operators() { return {{"Resize", import_resize}, {"Upsample", import_upsample}}; }

}  // namespace hone::onnx_import
