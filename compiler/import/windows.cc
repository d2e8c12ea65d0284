#include "compiler/import/windows.h"

#include "compiler/graph/shapes.h"
#include "support/error.h"

namespace hone {

op::Window plain_window(size_t axes) {
  const std::vector<int64_t> ones(axes, 1);
  const std::vector<int64_t> zeros(axes);
  return {ones, ones, zeros, zeros};
}

void pad_to_same(op::Window& window, const Shape& data, const std::vector<int64_t>& kernel, bool before) {
  for (size_t k = 0; k < kernel.size(); ++k) {
    const Expr& extent = data[k + 2];
    const int64_t stride = window.strides[k];
    const Expr total =
        max((ceil_div(extent, stride) - 1) * stride + (kernel[k] - 1) * window.dilations[k] + 1 - extent, 0);
    if (!total.as_integer())
      throw bad_input("with automatic padding and a stride, its padding would depend on a dynamic dimension");
    window.pads_before[k] = (total->integer + (before ? 1 : 0)) / 2;
    window.pads_after[k] = total->integer - window.pads_before[k];
  }
}

}  // namespace hone
