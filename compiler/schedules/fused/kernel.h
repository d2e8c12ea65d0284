// Inside this folder: a fused kernel, made of its stages' kernels.
#pragma once

#include "compiler/schedules/family.h"
#include "compiler/tasks/row_tiles.h"

namespace hone {

// Generates a stage's kernel, given the stage's number and the task that computes one tile of it.
using StageLowering = std::function<Kernel(size_t stage, const Task& task)>;

// If a stage slides a window, `rows` must divide the result's rows.
Kernel lower_in_row_tiles(const Task& fused, const Expr& rows, const StageLowering& lower_stage);

// The task for one tile of a stage, with its intermediate operands laid out as scratch. With no `top` or
// `bottom` padding, it is a tile in the middle of the image.
RowTile fused_row_tile(const Task& fused, size_t stage, const Expr& rows, int64_t top = 0,
                       int64_t bottom = 0);

// The size of the scratch through which `stage` receives the previous stage's result.
Expr bytes_fed_to(const Task& fused, size_t stage, const Expr& rows);

}  // namespace hone
