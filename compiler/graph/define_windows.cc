// Convolutions and pools: a window that slides over the spatial axes of [batch, channels, spatial...].
#include <fmt/format.h>

#include "compiler/expr/extents.h"
#include "compiler/expr/rewrite.h"
#include "compiler/graph/definitions.h"
#include "compiler/graph/shapes.h"
#include "compiler/graph/unsuited_sizes.h"
#include "support/error.h"

namespace hone::op {
namespace {

constexpr int64_t kMaxWindowNumber = int64_t{1} << 24;

void check_numbers(const char* what, const std::vector<int64_t>& numbers, size_t count, int64_t least) {
  if (numbers.size() != count) {
    throw bad_input(fmt::format("it has {} {} for {} spatial axes", numbers.size(), what, count));
  }
  for (const int64_t number : numbers) {
    if (number < least || number > kMaxWindowNumber) {
      throw bad_input(fmt::format("its {} must be in {}..{}, not {}", what, least, kMaxWindowNumber, number));
    }
  }
}

// The output shape of sliding the window over the data. The channel count is still the data's.
Shape slid_shape(const TensorType& data, const Shape& kernel, const Window& window, bool ceil_mode) {
  if (kernel.empty() || data.shape.size() != kernel.size() + 2) {
    throw bad_input(fmt::format("a window of {} axes does not suit {}", kernel.size(), to_string(data)));
  }
  check_numbers("strides", window.strides, kernel.size(), 1);
  check_numbers("dilations", window.dilations, kernel.size(), 1);
  check_numbers("pads", window.pads_before, kernel.size(), 0);
  check_numbers("pads", window.pads_after, kernel.size(), 0);
  Shape shape = data.shape;
  for (size_t k = 0; k < kernel.size(); ++k) {
    const Expr end = data.shape[k + 2] + window.pads_before[k];
    const Expr room = end + window.pads_after[k] - ((kernel[k] - 1) * window.dilations[k] + 1);
    const int64_t stride = window.strides[k];
    // ceil_mode never adds a window that would start past the end of the data.
    shape[k + 2] = ceil_mode ? min(ceil_div(room, stride) + 1, ceil_div(end, stride)) : room / stride + 1;
    // Only empty data may give an empty result.
    const Expr fits = kernel[k] > 0 && shape[k + 2] >= min(data.shape[k + 2], 1);
    if (find_failure(fits)) {
      throw Unsuited(fmt::format("the window {} does not fit in {}", to_string(kernel), to_string(data)),
                     fits);
    }
  }
  return shape;
}

Expr window_start(const Window& window, const Indices& i, size_t k) {
  return i[k + 2] * window.strides[k] - window.pads_before[k];
}

// The element that output `i` reads at kernel position `r`, or `padding` if that lies outside the data.
Expr window_element(const TensorType& data, const Window& window, const Indices& i, const Expr& channel,
                    const Indices& r, const Expr& padding) {
  Indices indices = {i[0], channel};
  Expr inside = boolean(true);
  for (size_t k = 0; k < r.size(); ++k) {
    const Expr index = window_start(window, i, k) + r[k] * window.dilations[k];
    inside = inside && index >= 0 && index < data.shape[k + 2];
    indices.push_back(index);
  }
  return element_if(inside, 0, data.dtype, indices, padding);
}

// The divisor of an average pool at output `i`.
Expr averaged_count(const Pool& op, const TensorType& data, const Indices& i) {
  Expr count = 1;
  for (size_t k = 0; k < op.kernel.size(); ++k) {
    const Expr start = window_start(op.window, i, k);
    const Expr low = op.count_include_pad ? -op.window.pads_before[k] : 0;
    const Expr high = data.shape[k + 2] + (op.count_include_pad ? op.window.pads_after[k] : 0);
    const int64_t dilation = op.window.dilations[k];
    count = count *
            (min(op.kernel[k], ceil_div(high - start, dilation)) - max(0, ceil_div(low - start, dilation)));
  }
  return count;
}

}  // namespace

bool always_meets_data(const Pool& pool, const Shape& data) {
  for (size_t k = 0; k < pool.kernel.size(); ++k) {
    const int64_t pad = std::max(pool.window.pads_before[k], pool.window.pads_after[k]);
    if (pad >= pool.kernel[k]) return false;
    if (pad > 0 && (pool.window.dilations[k] > 1 || least_extent(data[k + 2]) < 1)) return false;
  }
  return true;
}

bool is_padded(const Window& window) {
  const std::vector<int64_t> zeros(window.strides.size());
  return window.pads_before != zeros || window.pads_after != zeros;
}

bool is_plain_3x3(const Conv& conv, const Shape& weights) {
  const std::vector<int64_t> ones{1, 1};
  return conv.groups == 1 && conv.window.strides == ones && conv.window.dilations == ones &&
         weights[2].is(3) && weights[3].is(3);
}

void add_stages(const Conv& op, Definition& definition) {
  const Inputs& inputs = definition.inputs;
  check_factors(inputs, op.arithmetic);
  const TensorType& data = inputs[0];
  const Shape& weights = inputs[1].shape;
  const bool is_formed = weights.size() >= 3 && weights.size() == data.shape.size() && op.groups >= 1 &&
                         op.groups <= kMaxWindowNumber && (weights[0] % op.groups).is(0);
  if (!is_formed || weights[1] * op.groups != data.shape[1]) {
    throw Unsuited(fmt::format("the weights {} do not suit the data {} in {} group(s)", to_string(inputs[1]),
                               to_string(data), op.groups),
                   is_formed ? equal(weights[1] * op.groups, data.shape[1]) : boolean(false));
  }
  Shape shape = slid_shape(data, Shape(weights.begin() + 2, weights.end()), op.window, false);
  shape[1] = weights[0];
  const Shape reduce_shape(weights.begin() + 1, weights.end());
  definition.add(reduce_stage(shape, Reduction::sum, reduce_shape, [&](const Indices& i, const Indices& r) {
    const Expr group = op.groups == 1 ? Expr(0) : i[1] / (weights[0] / op.groups);
    Indices weight = r;
    weight.insert(weight.begin(), i[1]);
    const Expr tap = window_element(data, op.window, i, group * weights[1] + r[0],
                                    Indices(r.begin() + 1, r.end()), integer(op.padding, {data.dtype}));
    return multiply(tap, definition.at(1, weight), op.arithmetic);
  }));
}

void add_stages(const Pool& op, Definition& definition) {
  check_input_count(definition.inputs, 1);
  const TensorType& data = definition.inputs[0];
  const bool average = op.kind == PoolKind::average;
  if (average) check_float(data);
  check_numbers("kernel extents", op.kernel, op.kernel.size(), 1);
  const Shape kernel = shape_of(op.kernel);
  const Shape shape = slid_shape(data, kernel, op.window, op.ceil_mode);
  const Reduction reduction = op.kind == PoolKind::max ? Reduction::max : Reduction::sum;
  const int64_t total =
      definition.add(reduce_stage(shape, reduction, kernel, [&](const Indices& i, const Indices& r) {
        const Expr tap = window_element(data, op.window, i, i[1], r, identity_of(reduction, {data.dtype}));
        return op.kind == PoolKind::sum ? cast(DType::int32, tap) : tap;
      }));
  if (!average) return;
  definition.add(map_stage(shape, [&](const Indices& i) {
    return divide_by_count(definition.at(total, i), averaged_count(op, data, i));
  }));
}

}  // namespace hone::op
