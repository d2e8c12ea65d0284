// Inside this folder: the contraction family's choices, and the kernel that they give.
#pragma once

#include "compiler/schedules/family.h"
#include "compiler/schedules/gemm/product.h"
#include "compiler/schedules/gemm/register_tile.h"

namespace hone {

// A block size of 0 means the whole axis.
struct ContractionSchedule {
  TileShape tile;
  int64_t m_block = 0;  // In rows, columns and steps of the product.
  int64_t n_block = 0;
  int64_t k_block = 0;
  int64_t unroll = 1;
  bool prefetch = false;
  bool turned = false;
  bool pack_left = false;
  bool pack_right = false;
  bool fold_pad = false;      // A tap in the padding reads zeros, and the data is not copied.
  bool lean_weights = false;  // For Winograd's algorithm.
};

Kernel lower_contraction(const Task& task, const Target& target, const ContractionSchedule& schedule);

// The product that a schedule with these choices works on.
Product product_of(const Task& task, bool turned, bool fold_pad = false);

bool can_fold_pad(const Task& task);

}  // namespace hone
