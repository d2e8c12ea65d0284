// Operators that rearrange, cut, join and pad.
#include <fmt/format.h>

#include <algorithm>

#include "compiler/expr/extents.h"
#include "compiler/graph/functions.h"
#include "compiler/graph/shapes.h"
#include "compiler/graph/unsuited_sizes.h"
#include "compiler/import/found_extents.h"
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/shapes_from_data.h"
#include "compiler/import/reshapes.h"

namespace hone::onnx_import {
namespace {

Value import_reshape(const Call& c) {
  const Value& x = c[0];
  const Shape given = known_extents_in(c[1]);
  if (!std::ranges::all_of(given, &Expr::defined)) return reshape_by_data(c, given);
  const std::string misfit = "cannot reshape " + to_string(x.type()) + " to " + to_string(given);
  const auto keeps_count = [&](const Shape& shape) {
    return equal(element_count(shape), element_count(x.shape()));
  };

  // Without allowzero, a 0 copies the input's extent. `copying` also applies that rule to a dynamic extent at
  // the sizes where it is 0, as ONNX specifies. If that changes the element count, the model's author meant
  // an empty tensor, so the fallback `plain` copies only for a literal 0.
  Shape copying = given;
  Shape plain = given;
  for (int64_t axis = 0; axis < std::ssize(given) && !c.flag("allowzero"); ++axis) {
    if (axis >= x.rank() && given[axis].is(0)) throw bad_input(misfit);
    // A data-dependent extent is taken as it is: it is 0 only for an empty tensor, where the two readings
    // cannot be told apart.
    if (axis < x.rank() && !depends_on_data(c.writer().graph(), given[axis]))
      copying[axis] = c.writer().extent_of(select(equal(given[axis], 0), x.extent(axis), given[axis]));
    if (given[axis].is(0)) plain[axis] = copying[axis];
  }
  for (const Shape& reading : {copying, plain}) {
    const Shape shape = completed(reading, x.type());
    if (holds_always(keeps_count(shape))) return reshape(x, shape);
  }
  if (depends_on_data(c.writer().graph(), keeps_count(completed(plain, x.type()))))
    return reshape_checked(x, completed(plain, x.type()));
  throw Unsuited(misfit, keeps_count(completed(plain, x.type())));
}

Value import_flatten(const Call& c) {
  const Shape shape = c[0].shape();
  const int64_t axis = c.integer("axis", 1);
  const auto middle = shape.begin() + (axis == c[0].rank() ? axis : normalize_axis(axis, c[0].rank()));
  return reshape(c[0], {element_count({shape.begin(), middle}), element_count({middle, shape.end()})});
}

Value import_squeeze(const Call& c) {
  return squeeze_given_or_all(c[0], c.moved_list("axes", 1, 13).value_or(Integers()));
}

Value import_unsqueeze(const Call& c) {
  const std::optional<Integers> axes = c.moved_list("axes", 1, 13);
  if (!axes) throw bad_input("it has no axes");
  return unsqueeze(c[0], *axes);
}

Value import_transpose(const Call& c) {
  Integers reversed = axes_from(0, c[0].rank());
  std::ranges::reverse(reversed);
  return transpose(c[0], c.integers("perm", reversed));
}

Value import_slice(const Call& c) {
  const bool old = c.opset() < 10;
  const Shape starts = old ? shape_of(c.get<Integers>("starts")) : known_extents_in(c[1]);
  const Shape ends = old ? shape_of(c.get<Integers>("ends")) : known_extents_in(c[2]);
  const Integers axes = c.moved_list("axes", 3, 10).value_or(axes_from(0, std::ssize(starts)));
  const Integers steps = c.has(4) ? c.integers(4) : Integers(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size()) {
    throw bad_input("its starts, ends, axes and steps differ in length");
  }
  normalize_axes(axes, c[0].rank());

  Value x = c[0];
  op::Slice cut{Shape(c[0].rank(), 0), Integers(c[0].rank(), 1), c[0].shape()};
  for (size_t k = 0; k < axes.size(); ++k) {
    if (steps[k] == 0) throw bad_input("a step is 0");
    const int64_t axis = normalize_axis(axes[k], c[0].rank());
    const int64_t step = std::clamp(steps[k], -kMaxElements, kMaxElements);
    if (!starts[k].defined() || !ends[k].defined()) {
      x = slice_by_data(c, x, static_cast<int64_t>(k), axis, step);
      cut.shape[axis] = x.extent(axis);
      continue;
    }
    const auto [start, count] = clamp_slice(starts[k], ends[k], step, cut.shape[axis]);
    cut.shape[axis] = c.writer().extent_of(count);
    cut.starts[axis] = cut.shape[axis].is(0) ? 0 : start;
    cut.steps[axis] = cut.shape[axis]->range.max > 1 ? step : 1;
  }
  return add_node(cut, {x});
}

Outputs import_split(const Call& c) {
  const int64_t axis = normalize_axis(c.integer("axis", 0), c[0].rank());
  const Expr extent = c[0].extent(axis);
  Shape sizes = c.opset() < 13 ? shape_of(c.integers("split", {})) : c.has(1) ? c.extents(1) : Shape();
  if (sizes.empty()) {
    const int64_t count = c.output_count();
    const Expr each = c.opset() < 18 ? extent / count : ceil_div(extent, count);
    sizes.assign(count, each);
    if (c.opset() >= 18) sizes.back() = extent - each * (count - 1);
  }
  Outputs parts;
  Expr start = 0;
  for (const Expr& size : sizes) {
    parts.push_back(slice(c[0], axis, size.is(0) ? 0 : start, size));
    start = start + size;
  }
  const Expr adds_up = equal(start, extent) && boolean(std::ssize(parts) == c.output_count());
  if (!holds_always(adds_up)) {
    throw Unsuited(fmt::format("cannot split {} along axis {} into {} parts of {}", to_string(c[0].type()),
                               axis, c.output_count(), to_string(sizes)),
                   adds_up);
  }
  return parts;
}

Value import_expand(const Call& c) {
  const Shape shape = expanded_extents(c);
  check_size(shape);
  return add_node(op::Broadcast{broadcast_shapes(c[0].shape(), shape)}, {c[0]});
}

Value import_tile(const Call& c) {
  const Shape repeats = c.sizes(1);
  if (std::ssize(repeats) != c[0].rank())
    throw bad_input("it needs a count for each axis of " + to_string(c[0].type()));
  Shape single;
  Shape repeated;
  Shape joined;
  for (int64_t axis = 0; axis < c[0].rank(); ++axis) {
    if (!repeats[axis].is(1)) {
      single.emplace_back(1);
      repeated.push_back(repeats[axis]);
    }
    single.push_back(c[0].extent(axis));
    repeated.push_back(single.back());
    joined.push_back(repeats[axis] * single.back());
  }
  return reshape(add_node(op::Broadcast{repeated}, {reshape(c[0], single)}), joined);
}

Value import_pad(const Call& c) {
  const Value& x = c[0];
  if (c.has(1) && !c.writer().elements_of(c[1].id()) &&
      c.choice("mode", {"constant", "edge", "reflect", "wrap"}) == "constant")
    return pad_by_data(c);
  const Shape pads = c.opset() < 11 ? shape_of(c.integers("pads", {})) : c.has(1) ? c.extents(1) : Shape();
  const Integers axes = c.has(3) ? c.integers(3) : axes_from(0, x.rank());
  normalize_axes(axes, x.rank());
  if (pads.size() != 2 * axes.size())
    throw bad_input(fmt::format("it has {} pads for {} axes", pads.size(), axes.size()));
  Shape before(x.rank(), 0);
  Shape after(x.rank(), 0);
  for (size_t k = 0; k < axes.size(); ++k) {
    before[normalize_axis(axes[k], x.rank())] = pads[k];
    after[normalize_axis(axes[k], x.rank())] = pads[k + axes.size()];
  }
  const std::vector<std::string> modes{"constant", "edge", "reflect", "wrap"};
  const auto mode =
      static_cast<op::PadMode>(std::ranges::find(modes, c.choice("mode", modes)) - modes.begin());
  const auto pad = [&](const Value& data, const Expr& fill = {}) {
    return padded(data, before, after, mode, fill);
  };
  if (mode != op::PadMode::constant) return pad(x);

  const Value fill = c.has(2) ? reshape(c[2], {}) : x.scalar(c.real("value", 0));
  if (const std::optional<Tensor> value = c.writer().constant_of(fill.id()))
    return pad(x, constant_at(*value, 0));
  const Value inside = add_node(op::Broadcast{x.shape()}, {c.add_constant(scalar_tensor(boolean(true)))});
  return call("where", {pad(inside), pad(x), fill});
}

// DepthToSpace if `to_space`, and otherwise SpaceToDepth. A reshape gives each block's rows and columns their
// own axes, and a transpose moves those between the channels and the spatial axes.
Value move_blocks(const Call& c, bool to_space) {
  check_rank(c[0], 4, 4);
  const int64_t size = c.get<int64_t>("blocksize");
  if (size < 1 || size > 1 << 16) throw bad_input("its blocksize is " + std::to_string(size));
  const Shape given = c[0].shape();
  const Expr channels = to_space ? given[1] / (size * size) : given[1];
  const Expr height = to_space ? given[2] : given[2] / size;
  const Expr width = to_space ? given[3] : given[3] / size;
  const bool blocks_first = c.choice("mode", {"DCR", "CRD"}) == "DCR";
  if (to_space) {
    const Value deep = reshape(c[0], blocks_first ? Shape{given[0], size, size, channels, height, width}
                                                  : Shape{given[0], channels, size, size, height, width});
    return reshape(transpose(deep, blocks_first ? Integers{0, 3, 4, 1, 5, 2} : Integers{0, 1, 4, 2, 5, 3}),
                   {given[0], channels, height * size, width * size});
  }
  const Value wide = reshape(c[0], {given[0], channels, height, size, width, size});
  return reshape(transpose(wide, blocks_first ? Integers{0, 3, 5, 1, 2, 4} : Integers{0, 1, 3, 5, 2, 4}),
                 {given[0], channels * size * size, height, width});
}

Value import_center_crop_pad(const Call& c) {
  const Shape sizes = c.extents(1);
  const Integers axes = c.integers("axes", axes_from(0, c[0].rank()));
  if (normalize_axes(axes, c[0].rank()).size() != sizes.size())
    throw bad_input("it needs a size for each axis");
  Shape shape = c[0].shape();
  for (size_t k = 0; k < axes.size(); ++k) shape[normalize_axis(axes[k], c[0].rank())] = sizes[k];
  return compute("center", c.writer(), {c[0]}, [&](Definition& d) {
    d.add(map_stage(shape, [&](Indices i) {
      for (int64_t axis = 0; axis < c[0].rank(); ++axis) {
        const Expr excess = c[0].extent(axis) - shape[axis];
        i[axis] = i[axis] + max(excess, 0) / 2 - max(-excess, 0) / 2;
      }
      return read_or(d, 0, i, integer(0, {c[0].dtype()}));
    }));
  });
}

}  // namespace

OperatorTable shape_operators() {
  return {
      {"CenterCropPad", import_center_crop_pad},
      {"Concat", [](const Call& c) { return concat(c.all(), c.get<int64_t>("axis")); }},
      {"DepthToSpace", [](const Call& c) { return move_blocks(c, true); }},
      {"Expand", import_expand},
      {"Flatten", import_flatten},
      {"Pad", import_pad},
      {"Reshape", import_reshape},
      {"Slice", import_slice},
      {"SpaceToDepth", [](const Call& c) { return move_blocks(c, false); }},
      {"Split", import_split},
      {"Squeeze", import_squeeze},
      {"Tile", import_tile},
      {"Transpose", import_transpose},
      {"Unsqueeze", import_unsqueeze},
  };
}

}  // namespace hone::onnx_import
