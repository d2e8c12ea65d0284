// Inside this folder: where the state and the temporary buffers lie. Those whose lifetimes do not meet share
// memory.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/tasks/program.h"

namespace hone {

struct Arena {
  std::vector<int64_t> offsets;  // For each of the program's buffers; a multiple of HONE_ALIGNMENT.
  int64_t bytes = 0;
  int64_t lasting_bytes = 0;  // The state and the caches.
  int64_t state_bytes = 0;    // The state comes first, and the generator first in it.
};

Arena plan_arena(const Program& program);

}  // namespace hone
