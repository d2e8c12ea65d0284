// Inside this folder: passes over a program's steps.
#pragma once

#include "compiler/tasks/program.h"

namespace hone {

// Makes the kernels that produce a concat's inputs write straight into its result, if each part then starts
// at a multiple of `alignment` bytes. It edits tasks in place, so no two steps may share a task yet.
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

// The edges are sorted by `to`.
std::vector<Edge> find_edges(const Program& program);

}  // namespace hone
