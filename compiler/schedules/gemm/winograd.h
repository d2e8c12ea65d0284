// Inside this folder: 3x3 convolutions by Winograd's algorithm.
#pragma once

#include "compiler/schedules/gemm/contraction.h"

namespace hone {

bool suits_winograd(const Task& task);

// The squares of `side` x `side` outputs that cover the result: the images, and how many lie down and across.
Shape winograd_grid(const Task& task, int64_t side);
// How many that makes. They are the rows of its products.
Expr winograd_squares(const Task& task, int64_t side);

Kernel lower_winograd(const Task& task, const Machine& machine, const ContractionSchedule& schedule,
                      int64_t side);

}  // namespace hone
