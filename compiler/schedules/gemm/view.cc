#include "compiler/schedules/gemm/view.h"

#include <algorithm>

#include "compiler/expr/rewrite.h"

namespace hone {
namespace {

// Some axes of a shape, numbered together in this order.
struct Axes {
  AxisOrder numbers;
  Shape shape;

  void add(int64_t axis, const Shape& all) {
    numbers.push_back(axis);
    shape.push_back(all[axis]);
  }
  void put(const Indices& own, Indices& all) const {
    for (size_t k = 0; k < numbers.size(); ++k) all[numbers[k]] = own[k];
  }
  void spread(const Expr& position, Indices& all) const { put(unflatten(position, shape), all); }
};

// The indices at which a matmul's sum reads one of its operands.
Indices indices_read(const Stage& sum, int64_t operand) {
  Indices indices;
  visit(sum.body, [&](const Expr& node) {
    if (node->op == Op::element && node->integer == operand)
      indices.assign(node->args.begin() + 2, node->args.end());
  });
  return indices;
}

}  // namespace

GemmView view_of_matmul(const Task& task, bool transposed) {
  const Stage& sum = task.definition.stages[0];
  const Shape& shape = sum.type.shape;
  const int64_t rank = std::ssize(shape);
  GemmView view{.depth = sum.reduce_shape[0], .a_input = transposed ? 1 : 0, .b_input = transposed ? 0 : 1};
  const int64_t column_axis = rank - (transposed ? 2 : 1);

  // A leading axis along which B is broadcast adds rows, and not batches.
  Axes batch;
  Axes rows;
  const Expr position_in_b = position_of(task.inputs[view.b_input].layout, indices_read(sum, view.b_input));
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (axis != column_axis) (depends_on(position_in_b, sum.axes[axis]) ? batch : rows).add(axis, shape);
  }
  view.batches = element_count(batch.shape);
  view.rows = element_count(rows.shape);
  view.columns = shape[column_axis];

  const auto result_at = [=](const Expr& in_batch, const Expr& row, const Expr& column) {
    Indices indices(rank, column);
    batch.spread(in_batch, indices);
    rows.spread(row, indices);
    return indices;
  };
  Indices variables = sum.axes;
  variables.push_back(sum.reduce_axes[0]);
  const auto read = [variables](Indices indices, Indices result, const Expr& k) {
    result.push_back(k);
    for (Expr& index : indices) index = substitute(index, variables, result);
    return indices;
  };
  view.result_at = result_at;
  view.a_at = [=, own = indices_read(sum, view.a_input)](const Expr& in_batch, const Expr& row,
                                                         const Indices&, const Expr& k) {
    return read(own, result_at(in_batch, row, 0), k);
  };
  view.b_at = [=, own = indices_read(sum, view.b_input)](const Expr& in_batch, const Indices&, const Expr& k,
                                                         const Expr& column) {
    return read(own, result_at(in_batch, 0, column), k);
  };
  return view;
}

GemmView view_of_conv(const Task& task, const Layout& data) {
  const auto& conv = std::get<op::Conv>(task.anchor);
  const Stage& sum = task.definition.stages[0];
  const Shape& shape = sum.type.shape;
  const Shape& taps = sum.reduce_shape;  // The group's channels, and then the window.

  Axes pixels;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (axis != 1) pixels.add(axis, shape);
  }

  // The sum runs in the order of the data's memory.
  Layout steps{{data.strides[1]}};
  for (size_t k = 1; k < taps.size(); ++k)
    steps.strides.push_back(data.strides[k + 1] * conv.window.dilations[k - 1]);
  for (size_t k = 0; k < taps.size(); ++k) {
    if (taps[k].is(1)) steps.strides[k] = 0;
  }
  const AxisOrder order = memory_order(steps);
  size_t split = order.size() - 1;
  while (split > 0 && steps.strides[order[split - 1]] == steps.strides[order[split]] * taps[order[split]])
    --split;
  Axes outer;
  Axes inner;
  for (size_t place = 0; place < order.size(); ++place)
    (place < split ? outer : inner).add(order[place], taps);
  // Only a pointwise convolution reads channels in blocks. Each block is a run.
  if (data.block > 0) {
    outer.shape.push_back(taps[0] / data.block);
    inner.shape.back() = data.block;
  }
  const auto taps_at = [=, block = data.block](const Indices& outer_indices, const Expr& k) {
    Indices r(taps.size());
    outer.put(outer_indices, r);
    inner.spread(k, r);
    if (block > 0) r[0] = r[0] + outer_indices.back() * block;
    return r;
  };

  const Expr columns = shape[1] / conv.groups;
  GemmView view{conv.groups, element_count(pixels.shape), columns, outer.shape, element_count(inner.shape)};
  const auto result_at = [=](const Expr& group, const Expr& row, const Expr& column) {
    Indices indices(shape.size(), group * columns + column);
    pixels.spread(row, indices);
    return indices;
  };
  view.result_at = result_at;
  view.a_at = [=](const Expr& group, const Expr& row, const Indices& outer_indices, const Expr& k) {
    const Indices r = taps_at(outer_indices, k);
    Indices indices = result_at(group, row, 0);
    indices[1] = group * taps[0] + r[0];
    for (size_t axis = 0; axis + 1 < r.size(); ++axis) {
      indices[axis + 2] =
          indices[axis + 2] * conv.window.strides[axis] + r[axis + 1] * conv.window.dilations[axis];
    }
    return indices;
  };
  view.b_at = [=](const Expr& group, const Indices& outer_indices, const Expr& k, const Expr& column) {
    Indices indices = taps_at(outer_indices, k);
    indices.insert(indices.begin(), group * columns + column);
    return indices;
  };
  return view;
}

Shape padded_shape(const Task& task) {
  const op::Window& window = std::get<op::Conv>(task.anchor).window;
  Shape shape = task.inputs[0].type.shape;
  for (size_t k = 0; k + 2 < shape.size(); ++k)
    shape[k + 2] = shape[k + 2] + window.pads_before[k] + window.pads_after[k];
  return shape;
}

}  // namespace hone
