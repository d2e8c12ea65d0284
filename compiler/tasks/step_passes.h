// Inside this folder: rewrites of a program in which each step still has a task of its own.
#pragma once

#include "compiler/tasks/program.h"

namespace hone {

// Kernels whose results are only joined write straight into the joined tensor, if each part then starts at
// a multiple of `alignment`.
void write_concats_in_place(Program& program, int64_t alignment);

// Makes one task of kernels that are better scheduled together. docs/tuning.md lists them.
void form_chains(Program& program);

// Where a result passes from one kernel to one other, whole and as it was written.
struct Handover {
  size_t from = 0;  // Steps.
  size_t to = 0;
  size_t input = 0;
};

// In the order of their readers.
std::vector<Handover> find_handovers(const Program& program);

}  // namespace hone
