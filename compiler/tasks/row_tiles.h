// A row tile is some rows of one image, or of one attention head: a range along the second last axis, at one
// position of the batch axes.
#pragma once

#include <optional>
#include <span>

#include "compiler/tasks/task.h"

namespace hone {

// The row axis of the task's result.
int64_t row_axis_of(const Task& task);

// Whether one of the stages is a convolution or a pool.
bool is_of_images(std::span<const Task> stages);

// How many leading axes the stages are cut along, apart from their rows.
int64_t batch_axes_of(std::span<const Task> stages);

// The stage that slides a window over the result of the one before it, or 0 if none does. The stages before
// it run row by row.
size_t window_stage_of(std::span<const Task> stages);

// Whether each tile of the last stage's result needs only a tile of each other stage's.
bool can_run_in_row_tiles(std::span<const Task> stages);

// Whether the stage slides a window: any pool or convolution but a plain 1x1 convolution in two dimensions.
bool slides(const Task& stage);

// Which rows of its data a stage reads for `rows` rows of its result from `first` on, the padding included.
struct RowReach {
  int64_t stride = 1;
  int64_t pad = 0;
  int64_t extent = 1;  // Of one result row's window.

  Expr start(const Expr& first) const { return first * stride - pad; }
  Expr count(const Expr& rows) const { return (rows - 1) * stride + extent; }
};

RowReach reach_of(const Task& stage);

// The task that computes one tile of a stage.
struct RowTile {
  Task task;
  // For each input and then the output: how far its address moves for one step along each batch axis, and
  // then for one of its rows, in elements.
  std::vector<std::vector<Expr>> steps;
};

// `top` and `bottom` count the tile's input rows that are padding. Empty if the stage cannot be cut, as when
// it reduces along the rows or a batch axis.
std::optional<RowTile> row_tile_of(const Task& stage, int64_t batch_axes, const Expr& rows, int64_t top = 0,
                                   int64_t bottom = 0);

}  // namespace hone
