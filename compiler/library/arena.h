// Inside this folder: where the temporary buffers lie. Those whose lifetimes do not meet share memory.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/tasks/program.h"

namespace hone {

struct Arena {
  std::vector<int64_t> offsets;  // For each of the program's buffers; a multiple of HONE_ALIGNMENT.
  int64_t bytes = 0;
};

Arena plan_arena(const Program& program);

}  // namespace hone
