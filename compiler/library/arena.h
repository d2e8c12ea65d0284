// Inside this folder: the memory planner. It places the state and the temporary buffers in one arena, where
// buffers whose lifetimes do not overlap share memory.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/tasks/program.h"

namespace hone {

struct Arena {
  std::vector<int64_t> offsets;  // For each of the program's buffers; a multiple of HONE_ALIGNMENT.
  int64_t bytes = 0;
  int64_t lasting_bytes = 0;  // The size of the state and the KV caches, which last between runs.
  int64_t state_bytes = 0;    // The state starts the arena, with the random generator's state first.
};

Arena plan_arena(const Program& program);

}  // namespace hone
