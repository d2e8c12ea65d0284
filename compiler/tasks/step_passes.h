// Inside this folder: passes over a program's steps.
#pragma once

#include "compiler/tasks/program.h"

namespace hone {

// Kernels whose results are only joined write straight into the joined tensor, if each part then starts at
// a multiple of `alignment`. Each step must still have a task of its own.
void write_concats_in_place(Program& program, int64_t alignment);

// These add to the program's offers. docs/tuning.md lists what they offer.
void offer_fusions(Program& program);
void offer_layouts(Program& program, const Target& target);

// Where a result passes from one kernel to one other, whole and as it was written.
struct Edge {
  int64_t from = 0;  // Steps.
  int64_t to = 0;
  int64_t input = 0;
};

// In the order of their readers.
std::vector<Edge> find_edges(const Program& program);

}  // namespace hone
