// Inside this folder: 3x3 convolutions by Winograd's algorithm.
#pragma once

#include "compiler/schedules/contraction.h"

namespace hone {

bool suits_winograd(const Task& task);

// How many squares of `side` x `side` outputs cover the result. They are the rows of its products.
Expr winograd_squares(const Task& task, int64_t side);

Kernel lower_winograd(const Task& task, const Machine& machine, const ContractionSchedule& schedule,
                      int64_t side);

}  // namespace hone
