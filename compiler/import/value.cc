#include "compiler/import/value.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/graph/functions.h"
#include "compiler/graph/shapes.h"
#include "support/error.h"

namespace hone {
namespace {

// Lets an extent such as min(n, 1), that of x[:1], broadcast against n. It is 1 unless x is empty, so the
// value is extended to an extent of exactly 1.
Value ready_to_broadcast(const Value& value, const std::vector<Value>& others) {
  Shape shape = value.shape();
  for (int64_t back = 1; back <= value.rank(); ++back) {
    Expr& extent = shape.end()[-back];
    const auto is_repeated_over = [&](const Value& other) {
      return back <= other.rank() && other.extent(-back) != extent && !other.extent(-back).is(1) &&
             holds_always(equal(extent, 1) || equal(extent, other.extent(-back)));
    };
    if (extent->range == Range{0, 1} && std::ranges::any_of(others, is_repeated_over)) extent = 1;
  }
  return extend(value, shape);
}

}  // namespace

std::vector<NodeId> ids_of(const std::vector<Value>& values) {
  std::vector<NodeId> ids(values.size());
  if (!std::ranges::all_of(values,
                           [](const Value& value) { return value.defined() && value.items() == nullptr; }))
    throw bad_input("it takes tensors");
  std::ranges::transform(values, ids.begin(), &Value::id);
  return ids;
}

Value Value::with_narrow_type(const NarrowType* type) const {
  Value same = *this;
  same.narrow_type_ = type;
  return same;
}

Expr Value::extent(int64_t axis) const { return shape()[normalize_axis(axis, rank())]; }

Value Value::scalar(double value) const {
  Tensor tensor(dtype(), {});
  tensor.set_real(0, value);
  return {*writer_, writer_->add_constant(tensor)};
}

Value add_node(Operator op, const std::vector<Value>& inputs) {
  if (inputs.empty()) throw bad_input("it has no inputs");
  std::vector<NodeId> ids = ids_of(inputs);
  for (size_t k = 0; k < inputs.size() && std::holds_alternative<op::Elementwise>(op); ++k)
    ids[k] = ready_to_broadcast(inputs[k], inputs).id();
  GraphWriter& writer = inputs[0].writer();
  return {writer, writer.add(std::move(op), std::move(ids))};
}

Value call(std::string_view name, const std::vector<Value>& operands) {
  return add_node(function_named(name, operands.back().dtype()), operands);
}

Value map(std::string name, const std::vector<Value>& operands,
          const std::function<Expr(const std::vector<Expr>&)>& formula) {
  std::vector<Expr> arguments;
  arguments.reserve(operands.size());
  for (const Value& operand : operands) arguments.push_back(argument(std::ssize(arguments), operand.dtype()));
  return add_node(op::Elementwise{std::move(name), formula(arguments)}, operands);
}

Value compute(std::string name, GraphWriter& writer, const std::vector<Value>& operands,
              const std::function<void(Definition&)>& add_stages) {
  Definition definition;
  for (const Value& operand : operands) definition.inputs.push_back(operand.type());
  add_stages(definition);
  return {writer, writer.add(op::Compute{std::move(name), std::move(definition.stages)}, ids_of(operands))};
}

Value tensor_of_extents(GraphWriter& writer, const std::vector<Expr>& elements, const Shape& shape) {
  return compute("shape", writer, {}, [&](Definition& definition) {
    definition.add(map_stage(shape, [&](const Indices& i) {
      Expr value = elements.empty() ? 0 : elements.back();
      for (int64_t k = std::ssize(elements) - 2; k >= 0; --k)
        value = select(equal(flatten(i, shape), k), elements[k], value);
      return value;
    }));
  });
}

Value operator+(const Value& a, const Value& b) { return call("add", {a, b}); }
Value operator-(const Value& a, const Value& b) { return call("sub", {a, b}); }
Value operator*(const Value& a, const Value& b) { return call("mul", {a, b}); }
Value operator/(const Value& a, const Value& b) { return call("div", {a, b}); }

Value cast(const Value& value, DType dtype) {
  return value.dtype() == dtype ? value : add_node(cast_function(value.dtype(), dtype), {value});
}

Value reshape(const Value& value, const Shape& shape) {
  return value.shape() == shape ? value : add_node(op::Reshape{shape}, {value});
}

Value transpose(const Value& value, const std::vector<int64_t>& permutation) {
  return add_node(op::Transpose{permutation}, {value});
}

Value slice(const Value& value, int64_t axis, const Expr& start, const Expr& extent, int64_t step) {
  op::Slice whole{Shape(value.rank(), 0), std::vector<int64_t>(value.rank(), 1), value.shape()};
  axis = normalize_axis(axis, value.rank());
  whole.starts[axis] = start;
  whole.steps[axis] = step;
  whole.shape[axis] = extent;
  return add_node(whole, {value});
}

Value reverse(const Value& value, int64_t axis) {
  const Expr extent = value.extent(axis);
  return extent->range.max <= 1 ? value : slice(value, axis, extent - 1, extent, -1);
}

Value concat(const std::vector<Value>& values, int64_t axis) {
  if (values.empty()) throw bad_input("it has nothing to join");
  if (std::ssize(values) <= kWidestConcat)
    return add_node(op::Concat{normalize_axis(axis, values[0].rank())}, values);
  std::vector<Value> groups;
  for (int64_t first = 0; first < std::ssize(values); first += kWidestConcat) {
    groups.push_back(
        concat({values.begin() + first, values.begin() + std::min(first + kWidestConcat, std::ssize(values))},
               axis));
  }
  return concat(groups, axis);
}

Value reduce(const Value& value, Reduction reduction, const std::vector<int64_t>& axes) {
  return axes.empty() ? value : add_node(op::Reduce{reduction, normalize_axes(axes, value.rank())}, {value});
}

Value mean(const Value& value, const std::vector<int64_t>& axes) {
  return axes.empty()
             ? value
             : add_node(op::Reduce{Reduction::sum, normalize_axes(axes, value.rank()), true}, {value});
}

Value move_axis(const Value& value, int64_t from, int64_t to) {
  std::vector<int64_t> order = axes_from(0, value.rank());
  from = normalize_axis(from, value.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + normalize_axis(to, value.rank()), from);
  return transpose(value, order);
}

Value stack(const std::vector<Value>& values, int64_t axis) {
  std::vector<Value> parts;
  for (const Value& value : values) parts.push_back(unsqueeze(value, {axis}));
  return concat(parts, axis);
}

// With dynamic amounts, pads by the most that any size needs, and slices out the part for the actual size.
Value padded(const Value& value, const Shape& before, const Shape& after, op::PadMode mode,
             const Expr& fill) {
  const std::optional<std::vector<int64_t>> fixed_before = static_extents(before);
  const std::optional<std::vector<int64_t>> fixed_after = static_extents(after);
  if (fixed_before && fixed_after) return add_node(op::Pad{*fixed_before, *fixed_after, mode, fill}, {value});
  const std::vector<int64_t> ones(value.rank(), 1);
  op::Slice kept{{}, ones, {}};
  op::Pad most{{}, {}, mode, fill};
  op::Slice wanted{{}, ones, {}};
  for (int64_t k = 0; k < value.rank(); ++k) {
    // Edge, reflect and wrap copy elements, so for them negative pads must crop before the padding.
    const bool copies = mode != op::PadMode::constant;
    const Expr cut_before = copies ? settle(max(-before[k], 0)) : 0;
    const Expr cut_after = copies ? settle(max(-after[k], 0)) : 0;
    kept.starts.push_back(cut_before);
    kept.shape.push_back(value.extent(k) - cut_before - cut_after);
    most.before.push_back(std::max<int64_t>(range_over_sizes(before[k]).max, 0));
    most.after.push_back(std::max<int64_t>(range_over_sizes(after[k]).max, 0));
    wanted.starts.push_back(most.before[k] - before[k] - cut_before);
    wanted.shape.push_back(settle(value.extent(k) + before[k] + after[k]));
  }
  return add_node(wanted, {add_node(most, {add_node(kept, {value})})});
}

Value extend(const Value& value, const Shape& shape) {
  if (shape == value.shape()) return value;
  if (std::ssize(shape) != value.rank())
    throw bad_input("cannot extend " + to_string(value.type()) + " to " + to_string(shape));
  return compute("extend", value.writer(), {value}, [&](Definition& d) {
    d.add(map_stage(shape, [&](const Indices& i) { return read_or(d, 0, i, integer(0, {value.dtype()})); }));
  });
}

Value iota(const Value& like, int64_t axis) {
  Shape shape(like.rank() - normalize_axis(axis, like.rank()), 1);
  shape[0] = like.extent(axis);
  return compute("range", like.writer(), {},
                 [&](Definition& d) { d.add(map_stage(shape, [](const Indices& i) { return i[0]; })); });
}

Expr is_inside(const Indices& indices, const Shape& shape) {
  Expr inside = boolean(true);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    inside = inside && indices[axis] >= 0 && indices[axis] < shape[axis];
  return inside;
}

Expr read_or(const Definition& definition, int64_t tensor, const Indices& indices, const Expr& outside) {
  const TensorType& type = definition.type_of(tensor);
  return element_if(is_inside(indices, type.shape), tensor, type.dtype, indices, outside);
}

Value unsqueeze(const Value& value, const std::vector<int64_t>& axes) {
  Shape shape = value.shape();
  for (const int64_t axis : normalize_axes(axes, value.rank() + std::ssize(axes)))
    shape.insert(shape.begin() + axis, 1);
  return reshape(value, shape);
}

Value squeeze(const Value& value, const std::vector<int64_t>& axes) {
  Shape shape = value.shape();
  int64_t removed = 0;
  for (const int64_t axis : normalize_axes(axes, value.rank())) {
    if (!value.extent(axis).is(1))
      throw Unsuited(fmt::format("axis {} of {} is not 1", axis, to_string(value.type())),
                     equal(value.extent(axis), 1));
    shape.erase(shape.begin() + axis - removed++);
  }
  return reshape(value, shape);
}

Value per_channel(const Value& vector, int64_t rank) {
  if (vector.rank() != 1) throw bad_input(to_string(vector.type()) + " must have one value for each channel");
  return unsqueeze(vector, axes_from(1, rank - 1));
}

int64_t normalize_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    throw bad_input(fmt::format("there is no axis {} in a tensor of rank {}", axis, rank));
  return axis < 0 ? axis + rank : axis;
}

std::vector<int64_t> normalize_axes(std::vector<int64_t> axes, int64_t rank) {
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  std::ranges::sort(axes);
  if (const auto twice = std::ranges::adjacent_find(axes); twice != axes.end()) {
    throw bad_input(fmt::format("axis {} is named twice", *twice));
  }
  return axes;
}

std::vector<int64_t> axes_from(int64_t first, int64_t end) {
  std::vector<int64_t> axes;
  for (int64_t axis = first; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

}  // namespace hone
