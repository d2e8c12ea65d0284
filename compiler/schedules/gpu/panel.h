// Inside this folder: a block's part of one factor for one step along k, as it lies in shared memory.
//
// It is made of strips, which run along k or across it, and those of 16-byte chunks. Each strip is followed
// by a spare chunk, so that the same chunk of eight neighbouring strips lies in all 32 banks.
#pragma once

#include "compiler/schedules/gpu/factors.h"

namespace hone::gpu {

struct Panel {
  Panel(const Factor& factor, Numbers numbers, int64_t lines, int64_t depth_bytes);

  int64_t bytes() const { return strips * pitch; }
  Expr at(const Expr& start, const Expr& strip, const Expr& byte) const {
    return offset(loop::local_parameter(), start + strip * pitch + byte, 1);
  }

  DType dtype;
  bool is_along_k;
  bool is_rounded;
  int64_t strips;
  int64_t chunks;  // Of a strip.
  int64_t pitch;   // From strip to strip, in bytes.
};

// Where a panel comes from.
struct PanelOrigin {
  Expr wanted;  // If not, nothing is read.
  Expr batch;
  Expr first_line;
  Expr first_k;
};

// Starts to fill the panel at `start`. Chunks that need no change and lie whole and aligned go by
// asynchronous copies, where the GPU has them. The others go into registers, and the result stores those.
loop::Builder::Block start_filling(Phase& phase, const Factor& factor, const Panel& panel,
                                   const PanelOrigin& origin, const Expr& start);

// The same with nothing to do meanwhile, so what goes through registers is stored at once.
void fill(Phase& phase, const Factor& factor, const Panel& panel, const PanelOrigin& origin,
          const Expr& start);

}  // namespace hone::gpu
