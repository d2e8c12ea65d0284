// Where a tensor's elements lie in memory.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/expr/definition.h"

namespace hone {

struct Layout {
  std::vector<Expr> strides;  // In elements, one for each logical axis; 0 where the extent is 1.
  Expr start = 0;             // Where the first element is. Not 0 only for a reversed or dynamic slice.
  // Unless `block` is 0, axis 1 is cut into blocks of this many channels (NCHWc), and strides[1] is the
  // stride within a block. Only offer_layouts.cc gives a task such a layout.
  int64_t block = 0;
  Expr block_stride = 0;

  bool operator==(const Layout&) const = default;
};

// Axes from the outermost in memory to the innermost.
using AxisOrder = std::vector<int64_t>;

AxisOrder row_major_order(size_t rank);
AxisOrder channels_last_order(size_t rank);

Layout dense_layout(const Shape& shape, const AxisOrder& order);
Layout dense_layout(const Shape& shape);
// As [image, block of channels, pixels..., channel in the block]. The block must divide the channels.
Layout blocked_layout(const Shape& shape, int64_t block);

// The axes from the largest stride to the smallest. Those with stride 0 come first.
AxisOrder memory_order(const Layout& layout);

// The offset of one element, in elements.
Expr position_of(const Layout& layout, const Indices& indices);

// How many elements lie from offset 0 to the last one, both included.
Expr span_of(const Layout& layout, const Shape& shape);

// The layout of a reshaped view of the same memory. Empty if the reshape needs a copy.
std::optional<Layout> reshape_layout(const Layout& layout, const Shape& from, const Shape& to);

}  // namespace hone
