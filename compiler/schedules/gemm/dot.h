// Inside this folder: the dot family's choices, and the kernel that they give.
#pragma once

#include "compiler/schedules/family.h"
#include "compiler/schedules/gemm/dot_operands.h"
#include "compiler/schedules/gemm/register_tile.h"

namespace hone {

// A block size of 0 means the whole axis.
struct DotSchedule {
  TileShape tile;
  int64_t m_block = 0;
  int64_t n_block = 0;
  int64_t unroll = 1;
  bool prefetch = false;
  bool pack_rows = false;
  bool narrow_weights = false;  // They are stored as int8, and widened as they are read.
};

Kernel lower_dot(const Task& task, const Target& target, const DotSchedule& schedule);

// Whether it is a padded 3x3 convolution in 16-bit words, whose sums leave the algorithm room.
bool suits_dot_winograd(const Task& task, const DotProduct& product);
// With squares of 2x2 or 3x3 pixels.
Kernel lower_dot_winograd(const Task& task, const Target& target, const DotSchedule& schedule, int64_t side);

}  // namespace hone
