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

std::string padding_rule(const Call& c) {
  return c.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""});
}

op::Window read_unless_same(const Call& c, const Integers& kernel) {
  check_rank(c[0], std::ssize(kernel) + 2, std::ssize(kernel) + 2);
  check_size(shape_of(kernel));
  op::Window window = read_explicit_window(c, kernel.size());
  if (padding_rule(c) == "VALID") window.pads_before = window.pads_after = Integers(kernel.size());
  return window;
}

}  // namespace

bool pads_to_same(const Call& c) { return padding_rule(c).starts_with("SAME"); }

op::Window read_explicit_window(const Call& c, size_t axes) {
  const Integers pads = read_list(c, "pads", 2 * axes, 0);
  const auto middle = pads.begin() + static_cast<int64_t>(axes);
  return {read_list(c, "strides", axes, 1),
          read_list(c, "dilations", axes, 1),
          {pads.begin(), middle},
          {middle, pads.end()}};
}

op::Window read_window(const Call& c, const Integers& kernel) {
  op::Window window = read_unless_same(c, kernel);
  if (pads_to_same(c)) pad_to_same(window, c[0].shape(), kernel, padding_rule(c) == "SAME_LOWER");
  return window;
}

op::Window read_window(const Call& c, const Integers& kernel, Value& data, const Expr& fill) {
  op::Window window = read_unless_same(c, kernel);
  if (pads_to_same(c)) data = padded_to_same(window, data, kernel, fill, padding_rule(c) == "SAME_LOWER");
  return window;
}

Value convolve(const Call& c, Value data, const Value& weights) {
  const Integers kernel = kernel_of_weights(c.with({data, weights}, c.opset()));
  const op::Window window = read_window(c, kernel, data, integer(0, {data.dtype()}));
  return add_node(op::Conv{window, c.integer("group", 1)}, {data, weights});
}

Integers kernel_of_weights(const Call& c, size_t input) {
  check_rank(c[input], 3, kMaxRank);
  const Shape weights = c[input].shape();
  const std::optional<Integers> kernel = static_extents({weights.begin() + 2, weights.end()});
  if (!kernel || c.integers("kernel_shape", *kernel) != *kernel)
    throw bad_input("its kernel_shape does not suit the weights " + to_string(c[input].type()));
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
