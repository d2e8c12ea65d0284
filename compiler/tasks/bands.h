// A band is some rows of one image, or of one attention head: a range along the second last axis, at one
// position of the batch axes.
#pragma once

#include <optional>

#include "compiler/tasks/task.h"

namespace hone {

// The axis of the rows, in every link's result.
int64_t row_axis_of(const Task& chain);

// A chain's axes before its rows that it can be cut along.
int64_t batch_axes_of(const Task& chain);

bool can_run_in_bands(const Task& chain);

// Whether it is a pool or a convolution that reads other rows than it writes.
bool slides(const Task& link);

// Which rows of its data a link reads for `rows` rows of its result from `first` on, the padding included.
struct RowReach {
  int64_t stride = 1;
  int64_t pad = 0;
  int64_t extent = 1;  // Of one result row's window.

  Expr start(const Expr& first) const { return first * stride - pad; }
  Expr count(const Expr& rows) const { return (rows - 1) * stride + extent; }
};

RowReach reach_of(const Task& link);

// The task that computes one band of a link.
struct Band {
  Task task;
  // For each input and then the output: how far its address moves for one step along each batch axis, and
  // then for one of its rows, in elements.
  std::vector<std::vector<Expr>> steps;
};

// Of the rows that the band reads, so many at the top and at the bottom are padding. Nothing if the link
// mixes positions that the band would part.
std::optional<Band> band_of(const Task& link, int64_t batch_axes, const Expr& rows, int64_t top = 0,
                            int64_t bottom = 0);

}  // namespace hone
