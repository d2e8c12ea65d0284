// Gathers and scatter: operators that index their data with a second input.
#include <fmt/format.h>

#include <algorithm>

#include "compiler/expr/extents.h"
#include "compiler/graph/definitions.h"
#include "compiler/graph/shapes.h"
#include "compiler/graph/unsuited_sizes.h"

namespace hone::op {
namespace {

void check_operands(const Inputs& inputs) {
  check_input_count(inputs, 2);
  if (!is_signed_integer(inputs[1].dtype)) {
    throw bad_input(fmt::format("indices must be signed integers, not {}", to_string(inputs[1])));
  }
}

Unsuited misfit(const Inputs& inputs, const Expr& rule = boolean(false)) {
  return {fmt::format("the indices {} do not suit the data {}", to_string(inputs[1]), to_string(inputs[0])),
          rule};
}

// Converts an index from the second input to int64. A negative one counts from the end of the axis.
Expr from_start(const Expr& index, const Expr& extent) {
  const Expr given = cast(DType::int64, index);
  return select(given < 0, given + extent, given);
}

// Reads the data at `indices`. The `count` indices from axis `first` on come from the second input, so they
// are bounds-checked at run time.
Expr checked_element(const Definition& definition, Indices indices, int64_t first, int64_t count) {
  const TensorType& data = definition.inputs[0];
  Expr valid = boolean(true);
  for (int64_t axis = first; axis < first + count; ++axis) {
    indices[axis] = from_start(indices[axis], data.shape[axis]);
    valid = valid && indices[axis] >= 0 && indices[axis] < data.shape[axis];
  }
  return require(Requirement::index_in_range, valid,
                 element_if(valid, 0, data.dtype, indices, integer(0, {data.dtype})));
}

}  // namespace

void add_stages(const Gather& op, Definition& definition) {
  const Inputs& inputs = definition.inputs;
  check_operands(inputs);
  check_axis(op.axis, inputs[0]);
  Shape shape = inputs[0].shape;
  shape.insert(shape.erase(shape.begin() + op.axis), inputs[1].shape.begin(), inputs[1].shape.end());
  definition.add(map_stage(shape, [&](Indices i) {
    const auto first = i.begin() + op.axis;
    const auto last = first + rank_of(inputs[1]);
    const Expr index = definition.at(1, Indices(first, last));
    i.insert(i.erase(first, last), index);
    return checked_element(definition, i, op.axis, 1);
  }));
}

void add_stages(const GatherElements& op, Definition& definition) {
  const Inputs& inputs = definition.inputs;
  check_operands(inputs);
  check_axis(op.axis, inputs[0]);
  if (rank_of(inputs[1]) != rank_of(inputs[0])) throw misfit(inputs);
  for (int64_t axis = 0; axis < rank_of(inputs[0]); ++axis) {
    const Expr fits = inputs[1].shape[axis] <= inputs[0].shape[axis];
    if (axis != op.axis && !holds_always(fits)) throw misfit(inputs, fits);
  }
  definition.add(map_stage(inputs[1].shape, [&](Indices i) {
    i[op.axis] = definition.at(1, i);
    return checked_element(definition, i, op.axis, 1);
  }));
}

void add_stages(const GatherND& op, Definition& definition) {
  const Inputs& inputs = definition.inputs;
  check_operands(inputs);
  const Shape& data = inputs[0].shape;
  const Shape& positions = inputs[1].shape;
  if (op.batch_axes < 0 || op.batch_axes >= std::ssize(positions)) throw misfit(inputs);
  const int64_t depth = positions.back().as_integer().value_or(0);
  if (depth < 1 || op.batch_axes + depth > std::ssize(data) ||
      !std::equal(data.begin(), data.begin() + op.batch_axes, positions.begin())) {
    throw misfit(inputs);
  }
  Shape shape(positions.begin(), positions.end() - 1);
  const int64_t leading = std::ssize(shape);
  shape.insert(shape.end(), data.begin() + op.batch_axes + depth, data.end());
  definition.add(map_stage(shape, [&](const Indices& i) {
    Indices indices(i.begin(), i.begin() + op.batch_axes);
    for (int64_t k = 0; k < depth; ++k) {
      Indices position(i.begin(), i.begin() + leading);
      position.emplace_back(k);
      indices.push_back(definition.at(1, position));
    }
    indices.insert(indices.end(), i.begin() + leading, i.end());
    return checked_element(definition, indices, op.batch_axes, depth);
  }));
}

// This definition scans every update for every row. It only specifies the result: the kernel does not work
// that way.
void add_stages(const Scatter& op, Definition& d) {
  check_input_count(d.inputs, 3);
  check_operands({d.inputs[0], d.inputs[1]});
  check_same_dtype({d.inputs[0], d.inputs[2]});
  const Shape shape = d.inputs[0].shape;
  const Shape count = d.inputs[1].shape;
  if (shape.size() != 2 || count.size() != 1 || d.inputs[2].shape != Shape{count[0], shape[1]})
    throw misfit(d.inputs);
  const auto lands = [&](const Expr& update, const Expr& row) {
    const Expr target = from_start(d.at(1, {update}), shape[0]);
    return require(Requirement::index_in_range, target >= 0 && target < shape[0], equal(target, row));
  };
  const DType dtype = d.inputs[0].dtype;
  if (op.reduction == Reduction::none) {
    const int64_t last =
        d.add(reduce_stage({shape[0]}, Reduction::max, count, [&](const Indices& i, const Indices& r) {
          return select(lands(r[0], i[0]), r[0], -1);
        }));
    d.add(map_stage(shape, [&](const Indices& i) {
      return element_if(d.at(last, {i[0]}) >= 0, 2, dtype, {d.at(last, {i[0]}), i[1]}, d.at(0, i));
    }));
    return;
  }
  const int64_t total =
      d.add(reduce_stage(shape, op.reduction, count, [&](const Indices& i, const Indices& r) {
        return select(lands(r[0], i[0]), d.at(2, {r[0], i[1]}), identity_of(op.reduction, {dtype}));
      }));
  d.add(
      map_stage(shape, [&](const Indices& i) { return combine(op.reduction, d.at(0, i), d.at(total, i)); }));
}

}  // namespace hone::op
