// The squares of outputs that Winograd's algorithm cuts a convolution's result into. They are the rows of its
// GEMMs. A dilated window's squares are interleaved, and a window with one axis has squares that are lines.
#pragma once

#include "compiler/loop/builder.h"
#include "compiler/schedules/gemm/winograd/transforms.h"
#include "compiler/tasks/task.h"
#include "support/target.h"

namespace hone {

// The numbers of outputs along a side for which the task has an algorithm, which may be none.
std::vector<int64_t> winograd_sides(const Task& task, const Target& target);

struct Squares {
  Squares(const Task& task, int64_t side);

  struct Side : WinogradTransforms {
    int64_t axis = 0;  // Of the tensors. Past their last, if they have only one beside the channels.
    int64_t dilation = 1;
    Expr extent = 1;  // Of the result.

    Expr count() const { return ceil_div(ceil_div(extent, dilation), outputs()) * dilation; }
    // How many of a square's outputs lie in the result. It may be zero.
    Expr outputs_from(const Expr& first) const { return min(ceil_div(extent - first, dilation), outputs()); }
  };

  struct Corner {
    Expr image;
    Expr y;
    Expr x;
  };

  Expr count() const { return images * down.count() * across.count(); }
  int64_t points() const { return down.points() * across.points(); }
  // Whether it mixes 8 pixels along each side. With a stride, each phase is mixed apart.
  bool is_large() const {
    return std::min(down.points() / down.stride(), across.points() / across.stride()) > 6;
  }
  Corner corner_of(loop::Builder& b, const Expr& square) const;
  // The indices of an output.
  Indices at(const Corner& corner, const Expr& channel, const Expr& row, const Expr& column) const;
  // The indices of a pixel's first channel, counted from the start of the padding.
  Indices pixel_at(const Corner& corner, const Expr& row, const Expr& column) const {
    return at({corner.image, corner.y * down.stride(), corner.x * across.stride()}, 0, row, column);
  }
  // The indices of a weight.
  Indices tap_at(const Expr& output, const Expr& channel, const Expr& row, const Expr& column) const;

  size_t rank;
  Expr images;
  Side down;  // It has several taps.
  Side across;
};

}  // namespace hone
