// Operators that move elements by rules known at build time.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "compiler/expr/extents.h"
#include "compiler/graph/definitions.h"
#include "compiler/graph/shapes.h"
#include "compiler/graph/unsuited_sizes.h"
#include "support/error.h"

namespace hone::op {
namespace {

const TensorType& only_input(const Definition& definition) {
  check_input_count(definition.inputs, 1);
  return definition.inputs[0];
}

void check_one_for_each_axis(const char* what, size_t count, const TensorType& input) {
  if (count != input.shape.size()) {
    throw bad_input(fmt::format("it has {} {} for {}", count, what, to_string(input)));
  }
}

Expr is_inside(const Expr& index, const Expr& extent) { return index >= 0 && index < extent; }

// For edge, reflect and wrap padding: the source index, in 0..extent-1, that position `index` copies.
Expr copied_index(PadMode mode, const Expr& index, const Expr& extent) {
  if (mode == PadMode::edge || extent.is(1)) return min(max(index, 0), extent - 1);
  if (mode == PadMode::wrap) return index % extent;
  const Expr period = max((extent - 1) * 2, 1);
  const Expr phase = index % period;
  return min(phase, period - phase);
}

}  // namespace

void add_stages(const Transpose& op, Definition& definition) {
  const TensorType& input = only_input(definition);
  std::vector<int64_t> axes(input.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (!std::ranges::is_permutation(op.permutation, axes)) {
    throw bad_input(fmt::format("[{}] is not an order of the axes of {}", fmt::join(op.permutation, ", "),
                                to_string(input)));
  }
  Shape shape;
  for (const int64_t axis : op.permutation) shape.push_back(input.shape[axis]);
  definition.add(map_stage(shape, [&](const Indices& i) {
    Indices indices(i.size());
    for (size_t k = 0; k < i.size(); ++k) indices[op.permutation[k]] = i[k];
    return definition.at(0, indices);
  }));
}

void add_stages(const Reshape& op, Definition& definition) {
  const TensorType& input = only_input(definition);
  check_size(op.shape);
  const Expr keeps_count = equal(element_count(op.shape), element_count(input.shape));
  if (!std::ranges::equal(op.shape, input.shape, same_extent) && !holds_always(keeps_count)) {
    throw Unsuited(fmt::format("cannot reshape {} to {}", to_string(input), to_string(op.shape)),
                   keeps_count);
  }
  definition.add(map_stage(op.shape, [&](const Indices& i) {
    return definition.at(0, unflatten(flatten(i, op.shape), input.shape));
  }));
}

void add_stages(const Slice& op, Definition& definition) {
  const TensorType& input = only_input(definition);
  check_one_for_each_axis("starts", op.starts.size(), input);
  check_one_for_each_axis("steps", op.steps.size(), input);
  check_one_for_each_axis("extents", op.shape.size(), input);
  check_size(op.shape);
  for (size_t k = 0; k < op.shape.size(); ++k) {
    const Expr last = op.starts[k] + (op.shape[k] - 1) * op.steps[k];
    const Expr fits =
        op.shape[k] <= 0 || (is_inside(op.starts[k], input.shape[k]) && is_inside(last, input.shape[k]));
    if (find_failure(fits))
      throw Unsuited(fmt::format("the slice leaves axis {} of {}", k, to_string(input)), fits);
  }
  definition.add(map_stage(op.shape, [&](Indices i) {
    for (size_t k = 0; k < i.size(); ++k) i[k] = op.starts[k] + i[k] * op.steps[k];
    return definition.at(0, i);
  }));
}

void add_stages(const Broadcast& op, Definition& definition) {
  const TensorType& input = only_input(definition);
  check_size(op.shape);
  if (broadcast_shapes(input.shape, op.shape) != op.shape) {
    throw bad_input(fmt::format("cannot broadcast {} to {}", to_string(input), to_string(op.shape)));
  }
  definition.add(map_stage(
      op.shape, [&](const Indices& i) { return definition.at(0, broadcast_indices(i, input.shape)); }));
}

void add_stages(const Concat& op, Definition& definition) {
  const Inputs& inputs = definition.inputs;
  if (inputs.empty()) throw bad_input("it has nothing to join");
  check_same_dtype(inputs);
  check_axis(op.axis, inputs[0]);
  std::vector<Expr> starts = {0};
  for (const TensorType& input : inputs) {
    Shape others = input.shape;
    if (others.size() == inputs[0].shape.size()) others[op.axis] = inputs[0].shape[op.axis];
    if (others != inputs[0].shape) {
      throw Unsuited(
          fmt::format("cannot join {} and {} along axis {}", to_string(inputs[0]), to_string(input), op.axis),
          equal_shapes(others, inputs[0].shape));
    }
    starts.push_back(starts.back() + input.shape[op.axis]);
  }
  Shape shape = inputs[0].shape;
  shape[op.axis] = starts.back();
  definition.add(map_stage(shape, [&](const Indices& i) {
    // An `otherwise` operand is evaluated even when it is not selected, so each read checks both its lower
    // and its upper bound.
    Expr value = integer(0, {inputs[0].dtype});
    for (int64_t k = std::ssize(inputs) - 1; k >= 0; --k) {
      Indices indices = i;
      indices[op.axis] = i[op.axis] - starts[k];
      const Expr inside = i[op.axis] >= starts[k] && i[op.axis] < starts[k + 1];
      value = element_if(inside, k, inputs[0].dtype, indices, value);
    }
    return value;
  }));
}

void add_stages(const Pad& op, Definition& definition) {
  const TensorType& input = only_input(definition);
  check_one_for_each_axis("pads", op.before.size(), input);
  check_one_for_each_axis("pads", op.after.size(), input);
  const Expr value = op.value.defined() ? op.value : integer(0, {input.dtype});
  if (value->type.dtype != input.dtype) {
    throw bad_input(fmt::format("cannot pad {} with a {}", to_string(input), name_of(value->type.dtype)));
  }
  Shape shape;
  Shape kept;
  for (size_t k = 0; k < input.shape.size(); ++k) {
    if (std::min(op.before[k], op.after[k]) < -kMaxElements ||
        std::max(op.before[k], op.after[k]) > kMaxElements) {
      throw bad_input(fmt::format("the pads {} and {} are too large", op.before[k], op.after[k]));
    }
    shape.push_back(input.shape[k] + op.before[k] + op.after[k]);
    kept.push_back(input.shape[k] + std::min<int64_t>(op.before[k], 0) + std::min<int64_t>(op.after[k], 0));
    const Expr has_source = kept[k] > 0 || shape[k] <= 0;
    if (op.mode != PadMode::constant && find_failure(has_source)) {
      throw Unsuited(fmt::format("axis {} of {} has no elements left to pad with", k, to_string(input)),
                     has_source);
    }
  }
  check_size(shape);
  definition.add(map_stage(shape, [&](Indices i) {
    Expr inside = boolean(true);
    for (size_t k = 0; k < i.size(); ++k) {
      i[k] = i[k] - op.before[k];
      if (op.before[k] <= 0 && op.after[k] <= 0) continue;
      if (op.mode == PadMode::constant) {
        inside = inside && i[k] >= 0 && i[k] < input.shape[k];
      } else {
        const int64_t removed = std::max<int64_t>(-op.before[k], 0);
        i[k] = copied_index(op.mode, i[k] - removed, kept[k]) + removed;
      }
    }
    return element_if(inside, 0, input.dtype, i, value);
  }));
}

}  // namespace hone::op
