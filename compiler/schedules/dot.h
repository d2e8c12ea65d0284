// Inside this folder: the dot family's choices, and the kernel that they give.
#pragma once

#include "compiler/schedules/dot_operands.h"
#include "compiler/schedules/family.h"
#include "compiler/schedules/register_tile.h"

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

}  // namespace hone
