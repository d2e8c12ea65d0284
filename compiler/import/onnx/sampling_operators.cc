// Operators that sample an image at fractional coordinates, which come from another tensor.
#include <span>

#include "compiler/graph/shapes.h"
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/safeguards.h"
#include "compiler/import/onnx/windows.h"

namespace hone::onnx_import {
namespace {

// One of the pixels that a sample interpolates between, along one axis.
struct Tap {
  Expr index;
  Expr weight;
};

using Taps = std::vector<Tap>;

Expr like(const Expr& x, double value) { return real(value, x->type); }
Expr floor(const Expr& x) { return apply(Op::floor, {x}); }

// Converts a whole float to an index. The clamp prevents overflow, and its bounds lie outside every tensor.
Expr to_index(const Expr& whole) {
  return min(max(cast(DType::int64, whole), -2 * kMaxElements), 2 * kMaxElements);
}

Taps linear_taps(const Expr& x) {
  return {{to_index(floor(x)), 1 - (x - floor(x))}, {to_index(floor(x)) + 1, x - floor(x)}};
}

Taps cubic_taps(const Expr& x) {
  const Expr a = like(x, -0.75);
  Taps taps;
  for (int64_t step = -1; step <= 2; ++step) {
    const Expr t = apply(Op::abs, {x - floor(x) - step});
    taps.push_back({to_index(floor(x)) + step, step == 0 || step == 1 ? ((a + 2) * t - (a + 3)) * t * t + 1
                                                                      : a * (((t - 5) * t + 8) * t - 4)});
  }
  return taps;
}

// The weighted sum over every combination of the axes' taps. Pixels outside tensor 0 are zero.
Expr mix(const Definition& d, Indices at, std::span<const Taps> axes) {
  if (axes.empty()) return read_or(d, 0, at, integer(0, {d.inputs[0].dtype}));
  Expr total;
  at.emplace_back();
  for (const Tap& tap : axes[0]) {
    at.back() = tap.index;
    const Expr term = mix(d, at, axes.subspan(1)) * tap.weight;
    total = total.defined() ? total + term : term;
  }
  return total;
}

Value as_floats(const Value& value, const Value& image) {
  return cast(value, image.dtype() == DType::float64 ? DType::float64 : DType::float32);
}

// Reflects x into low..low+span, bouncing off both ends as often as needed.
Expr reflect(const Expr& x, const Expr& low, const Expr& span) {
  const Expr distance = apply(Op::abs, {x - low});
  const Expr phase = distance - floor(distance / (span * 2)) * span * 2;
  return select(span > 0, low + min(phase, span * 2 - phase), low);
}

Taps grid_taps(const Call& c, const Expr& normalized, const Expr& extent) {
  const std::string mode = c.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string padding = c.choice("padding_mode", {"zeros", "border", "reflection"});
  const Expr low = like(normalized, c.flag("align_corners") ? 0 : -0.5);
  const Expr span = cast(normalized->type.dtype, c.flag("align_corners") ? extent - 1 : extent);
  const Expr last = cast(normalized->type.dtype, extent - 1);
  const auto pulled_in = [&](const Expr& x) {
    return padding == "zeros" ? x : min(max(padding == "border" ? x : reflect(x, low, span), 0), last);
  };
  const Expr x = (normalized + 1) / 2 * span + low;
  if (mode == "nearest") return {{to_index(pulled_in(apply(Op::round, {x}))), select(equal(x, x), 1, x)}};
  if (!mode.ends_with("cubic")) return linear_taps(pulled_in(x));
  Taps taps = cubic_taps(x);
  for (Tap& tap : taps) tap.index = to_index(pulled_in(cast(x->type.dtype, tap.index)));
  return taps;
}

Value import_grid_sample(const Call& c) {
  check_rank(c[0], 3, 5);
  const int64_t axes = c[0].rank() - 2;
  check_rank(c[1], axes + 2, axes + 2);
  if (!c[1].extent(-1).is(axes) || c[1].extent(0) != c[0].extent(0))
    throw bad_input("its grid does not suit " + to_string(c[0].type()));
  Shape shape = c[1].shape();
  shape.pop_back();
  shape.insert(shape.begin() + 1, c[0].extent(1));
  const Value sampled =
      compute("grid_sample", c.writer(), {as_floats(c[0], c[0]), as_floats(c[1], c[0])}, [&](Definition& d) {
        d.add(map_stage(shape, [&](const Indices& i) {
          Indices point = i;
          point.erase(point.begin() + 1);
          point.emplace_back();
          std::vector<Taps> taps;
          for (int64_t k = 0; k < axes; ++k) {
            point.back() = axes - 1 - k;
            taps.push_back(grid_taps(c, d.at(1, point), c[0].extent(k + 2)));
          }
          return mix(d, {i[0], i[1]}, taps);
        }));
      });
  return cast(sampled, c[0].dtype());
}

Value import_affine_grid(const Call& c) {
  const Shape size = c.extents(1);
  const int64_t axes = std::ssize(size) - 2;
  if (axes < 1 || c[0].shape() != Shape{size[0], axes, axes + 1})
    throw bad_input("its matrices do not suit the size " + to_string(size));
  check_float(c[0]);
  Shape shape = size;
  shape.erase(shape.begin() + 1);
  shape.emplace_back(axes);
  return compute("affine_grid", c.writer(), {c[0]}, [&](Definition& d) {
    d.add(map_stage(shape, [&](const Indices& i) {
      Expr total = d.at(0, {i[0], i.back(), axes});
      for (int64_t k = 1; k <= axes; ++k) {
        const Expr steps = c.flag("align_corners") ? max(shape[k] - 1, 1) : shape[k];
        const Expr place =
            cast(c[0].dtype(), 2 * i[k] + (c.flag("align_corners") ? 0 : 1)) / cast(c[0].dtype(), steps) - 1;
        total = total + d.at(0, {i[0], i.back(), axes - k}) * place;
      }
      return total;
    }));
  });
}

Value import_roi_align(const Call& c) {
  check_rank(c[0], 4, 4);
  if (c[2].rank() != 1 || c[1].shape() != Shape{c[2].extent(0), 4})
    throw bad_input("it needs four numbers and a batch index for each region");
  const int64_t samples = c.integer("sampling_ratio", 0);
  if (samples < 1)
    throw bad_input("sampling_ratio must be above 0: otherwise the work depends on the regions' sizes");
  const Reduction reduction = c.choice("mode", {"avg", "max"}) == "max" ? Reduction::max : Reduction::sum;
  const bool centred = c.opset() >= 16 && c.choice("coordinate_transformation_mode",
                                                   {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const Shape shape{c[1].extent(0), c[0].extent(1), c.integer("output_height", 1),
                    c.integer("output_width", 1)};
  check_size({samples, samples});
  const Value total = compute(
      "roi_align", c.writer(),
      {as_floats(c[0], c[0]), as_floats(c[1], c[0]),
       checked_up_to(c, c[2], c[0].extent(0) - 1, Requirement::index_in_range)},
      [&](Definition& d) {
        d.add(
            reduce_stage(shape, reduction, {samples, samples, 2, 2}, [&](const Indices& i, const Indices& r) {
              std::vector<Taps> taps;
              for (const int64_t k : {0, 1}) {
                const auto edge = [&](int64_t column) {
                  return d.at(1, {i[0], column}) * real(c.real("spatial_scale", 1)) - real(centred ? 0.5 : 0);
                };
                const auto as_float = [&](const Expr& whole) { return cast(d.inputs[0].dtype, whole); };
                const Expr length = centred ? edge(3 - k) - edge(1 - k) : max(edge(3 - k) - edge(1 - k), 1);
                const Expr x = edge(1 - k) + length * as_float(2 * (i[2 + k] * samples + r[k]) + 1) /
                                                 as_float(2 * shape[2 + k] * samples);
                const Expr extent = as_float(c[0].extent(2 + k));
                const Taps around = linear_taps(min(max(x, 0), extent - 1));
                const Expr weight = select(equal(r[2 + k], 0), around[0].weight, around[1].weight);
                taps.push_back({{select(x < -1 || x > extent, -1, around[0].index + r[2 + k]), weight}});
              }
              return mix(d, {d.at(2, {i[0]}), i[1]}, taps);
            }));
      });
  return cast(
      reduction == Reduction::max ? total : total / total.scalar(static_cast<double>(samples * samples)),
      c[0].dtype());
}

// A deformable im2col: samples each (input channel, kernel tap) pair into its own channel, and then applies a
// 1x1 convolution.
Value import_deform_conv(const Call& c) {
  check_rank(c[0], 3, 5);
  const Integers kernel = kernel_of_weights(c);
  const op::Window window = read_window(c, kernel);
  const int64_t axes = std::ssize(kernel);
  const int64_t groups = c.integer("group", 1);
  const int64_t offset_groups = c.integer("offset_group", 1);
  const Expr taps = element_count(shape_of(kernel));
  Shape shape = add_node(op::Conv{window, groups}, {c[0], c[1]}).shape();
  const auto has_channels = [&](size_t input, const Expr& channels) {
    shape[1] = channels;
    return c[input].shape() == shape;
  };
  if (offset_groups < 1 || !(c[0].extent(1) % offset_groups).is(0) ||
      !has_channels(2, taps * offset_groups * axes) || (c.has(4) && !has_channels(4, taps * offset_groups))) {
    throw bad_input("its offsets or its mask do not suit " + to_string(c[0].type()));
  }
  std::vector<Value> operands{as_floats(c[0], c[0]), as_floats(c[2], c[0])};
  if (c.has(4)) operands.push_back(as_floats(c[4], c[0]));
  shape[1] = c[0].extent(1) * taps;
  const Value columns = compute("deform", c.writer(), operands, [&](Definition& d) {
    d.add(map_stage(shape, [&](Indices i) {
      const Expr channel = i[1] / taps;
      const Indices tap = unflatten(i[1] % taps, shape_of(kernel));
      const Expr slot = channel / (c[0].extent(1) / offset_groups) * taps + i[1] % taps;
      std::vector<Taps> around;
      for (int64_t k = 0; k < axes; ++k) {
        i[1] = slot * axes + k;
        const Expr undeformed =
            i[k + 2] * window.strides[k] - window.pads_before[k] + tap[k] * window.dilations[k];
        around.push_back(linear_taps(cast(d.inputs[0].dtype, undeformed) + d.at(1, i)));
      }
      i[1] = slot;
      return c.has(4) ? mix(d, {i[0], channel}, around) * d.at(2, i) : mix(d, {i[0], channel}, around);
    }));
  });
  Shape flat(axes + 2, 1);
  flat[0] = c[1].extent(0);
  flat[1] = c[1].extent(1) * taps;
  const Value result =
      add_node(op::Conv{plain_window(axes), groups}, {cast(columns, c[0].dtype()), reshape(c[1], flat)});
  return with_bias(result, c, 3);
}

}  // namespace

OperatorTable sampling_operators() {
  return {{"AffineGrid", in_float32(import_affine_grid)},
          {"DeformConv", in_float32(import_deform_conv)},
          {"GridSample", import_grid_sample},
          {"RoiAlign", in_float32(import_roi_align)}};
}

}  // namespace hone::onnx_import
