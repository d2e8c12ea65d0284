#include "compiler/import/onnx/windows.h"

#include <fmt/format.h>

#include "compiler/graph/shapes.h"

namespace hone::onnx_import {
namespace {

constexpr int64_t kLargest = int64_t{1} << 24;

Integers read_list(const Call& c, const char* name, size_t length, int64_t least) {
  Integers values = c.integers(name, Integers(length, least));
  if (values.size() != length)
    throw bad_input(fmt::format("it has {} {}, and needs {}", values.size(), name, length));
  for (const int64_t value : values) {
    if (value < least || value > kLargest)
      throw bad_input(fmt::format("its {} must be in {}..{}, not {}", name, least, kLargest, value));
  }
  return values;
}

}  // namespace

op::Window plain_window(size_t axes) {
  return {Integers(axes, 1), Integers(axes, 1), Integers(axes), Integers(axes)};
}

op::Window read_explicit_window(const Call& c, size_t axes) {
  const Integers pads = read_list(c, "pads", 2 * axes, 0);
  const auto middle = pads.begin() + static_cast<int64_t>(axes);
  return {read_list(c, "strides", axes, 1),
          read_list(c, "dilations", axes, 1),
          {pads.begin(), middle},
          {middle, pads.end()}};
}

op::Window read_window(const Call& c, const Integers& kernel) {
  check_rank(c[0], std::ssize(kernel) + 2, std::ssize(kernel) + 2);
  check_size(shape_of(kernel));
  op::Window window = read_explicit_window(c, kernel.size());
  const std::string rule = c.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""});
  for (size_t k = 0; k < kernel.size() && rule != "NOTSET" && !rule.empty(); ++k) {
    // The padding that gives ceil(extent / stride) outputs.
    const Expr extent = c[0].shape()[k + 2];
    const int64_t stride = window.strides[k];
    const Expr total = rule == "VALID" ? 0
                                       : max((ceil_div(extent, stride) - 1) * stride +
                                                 (kernel[k] - 1) * window.dilations[k] + 1 - extent,
                                             0);
    if (!total.as_integer())
      throw bad_input("with auto_pad and a stride, its padding would depend on a dynamic dimension");
    window.pads_before[k] = (total->integer + (rule == "SAME_LOWER" ? 1 : 0)) / 2;
    window.pads_after[k] = total->integer - window.pads_before[k];
  }
  return window;
}

Integers kernel_of_weights(const Call& c) {
  check_rank(c[1], 3, kMaxRank);
  const Shape weights = c[1].shape();
  const std::optional<Integers> kernel = static_extents({weights.begin() + 2, weights.end()});
  if (!kernel || c.integers("kernel_shape", *kernel) != *kernel)
    throw bad_input("its kernel_shape does not suit the weights " + to_string(c[1].type()));
  return *kernel;
}

Value with_bias(const Value& result, const Call& c, size_t input) {
  if (!c.has(input)) return result;
  if (c[input].shape() != Shape{result.extent(1)}) {
    throw bad_input("the bias " + to_string(c[input].type()) + " does not suit the result " +
                    to_string(result.type()));
  }
  return result + per_channel(cast(c[input], result.dtype()), result.rank());
}

}  // namespace hone::onnx_import
