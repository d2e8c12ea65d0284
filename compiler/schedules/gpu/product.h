// Inside this folder: a matmul or a convolution, tile by tile.
#pragma once

#include "compiler/schedules/gpu/factors.h"
#include "compiler/schedules/space/knobs.h"

namespace hone::gpu {

struct ProductSchedule {
  TileShape warp_tile;
  TileShape warps;           // Of a block.
  int64_t depth_bytes = 64;  // Of one step along k.
  int64_t stages = 2;
  int64_t splits = 1;       // Of k among blocks.
  int64_t registers = 255;  // The most that a thread may have.
  bool uses_tensor_cores = false;
  bool converts_first = false;
  Fixup fixup = Fixup::none;
  Epilogue epilogue = Epilogue::registers;

  TileShape block_tile() const { return {warp_tile.rows * warps.rows, warp_tile.columns * warps.columns}; }
  int64_t threads() const { return warps.rows * warps.columns * loop::kWarp; }
  int64_t resident_blocks() const {
    return std::max<int64_t>(loop::kRegisterFile / (registers * threads()), 1);
  }
};

Kernel lower_product(const Task& task, const Machine& machine, Numbers numbers,
                     const ProductSchedule& schedule);

}  // namespace hone::gpu
