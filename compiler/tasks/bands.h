// A band is some rows of one image, or of one attention head: a range along the second last axis, at one
// position of the batch axes.
#pragma once

#include <optional>
#include <span>

#include "compiler/tasks/task.h"

namespace hone {

// The axis of the rows in its result.
int64_t row_axis_of(const Task& task);

// Whether one of the links is a convolution or a pool.
bool is_of_images(std::span<const Task> links);

// How many leading axes the links are cut along, apart from their rows.
int64_t batch_axes_of(std::span<const Task> links);

// The link that slides a window over the result of the one before it, or 0 if none does. The links before it
// run row by row.
size_t window_link_of(std::span<const Task> links);

// Whether each band of the last link's result needs only a band of each other link's.
bool can_run_in_bands(std::span<const Task> links);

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
