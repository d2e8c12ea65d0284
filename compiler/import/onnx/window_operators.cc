// Convolutions and pools.
#include <fmt/format.h>

#include <algorithm>

#include "compiler/graph/shapes.h"
#include "compiler/import/onnx/operator_table.h"

namespace hone::onnx_import {
namespace {

// The padding that gives ceil(extent / stride) outputs.
int64_t same_padding(const Expr& extent, int64_t kernel, int64_t stride, int64_t dilation) {
  if (stride < 1) throw bad_input("a stride is below 1");
  const Expr total =
      max((ceil_div(extent, stride) - 1) * stride + (Expr(kernel) - 1) * dilation + 1 - extent, 0);
  if (!total.as_integer())
    throw bad_input("with auto_pad and a stride, its padding would depend on a dynamic dimension");
  return total->integer;
}

op::Window read_window(const Call& c, const Integers& kernel) {
  const size_t count = kernel.size();
  check_rank(c[0], std::ssize(kernel) + 2, std::ssize(kernel) + 2);
  const auto list = [&](const char* name, size_t length, int64_t otherwise) {
    Integers values = c.integers(name, Integers(length, otherwise));
    if (values.size() != length)
      throw bad_input(fmt::format("it has {} {} for {} spatial axes", values.size(), name, count));
    return values;
  };
  op::Window window{list("strides", count, 1), list("dilations", count, 1), Integers(count), Integers(count)};
  const std::string rule = c.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""});
  for (size_t k = 0; k < count && rule != "VALID"; ++k) {
    if (rule.starts_with("SAME")) {
      const int64_t total =
          same_padding(c[0].shape()[k + 2], kernel[k], window.strides[k], window.dilations[k]);
      window.pads_before[k] = rule == "SAME_UPPER" ? total / 2 : total - total / 2;
      window.pads_after[k] = total - window.pads_before[k];
    } else {
      window.pads_before[k] = list("pads", 2 * count, 0)[k];
      window.pads_after[k] = list("pads", 2 * count, 0)[k + count];
    }
  }
  return window;
}

Integers kernel_of_weights(const Call& c) {
  check_rank(c[1], 3, kMaxRank);
  const Shape weights = c[1].shape();
  const std::optional<Integers> kernel = static_extents({weights.begin() + 2, weights.end()});
  if (!kernel || c.integers("kernel_shape", *kernel) != *kernel) {
    throw bad_input("its kernel_shape does not suit the weights " + to_string(c[1].type()));
  }
  return *kernel;
}

Value with_bias(const Value& result, const Call& c) {
  if (!c.has(2)) return result;
  if (c[2].shape() != Shape{result.extent(1)}) {
    throw bad_input("the bias " + to_string(c[2].type()) + " does not suit the result " +
                    to_string(result.type()));
  }
  return result + per_channel(c[2], result.rank());
}

Value import_conv(const Call& c) {
  return with_bias(
      add_node(op::Conv{read_window(c, kernel_of_weights(c)), c.integer("group", 1)}, {c[0], c[1]}), c);
}

template <op::PoolKind kind>
Value import_pool(const Call& c) {
  const auto& kernel = c.get<Integers>("kernel_shape");
  return add_node(
      op::Pool{kind, kernel, read_window(c, kernel), c.flag("ceil_mode"), c.flag("count_include_pad")},
      {c[0]});
}

Integers spatial_axes(const Value& x) {
  check_rank(x, 2, kMaxRank);
  return axes_from(2, x.rank());
}

}  // namespace

OperatorTable window_operators() {
  return {
      {"AveragePool", import_pool<op::PoolKind::average>},
      {"Conv", import_conv},
      {"GlobalAveragePool", [](const Call& c) { return mean(c[0], spatial_axes(c[0])); }},
      {"GlobalMaxPool", [](const Call& c) { return reduce(c[0], Reduction::max, spatial_axes(c[0])); }},
      {"MaxPool", import_pool<op::PoolKind::max>},
  };
}

}  // namespace hone::onnx_import
