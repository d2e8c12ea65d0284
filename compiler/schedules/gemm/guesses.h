// Heuristics for a GEMM: which choices are worth offering, and which are likely to win and so are the
// defaults.
#pragma once

#include "compiler/schedules/gemm/gemm.h"
#include "compiler/schedules/space/space.h"

namespace hone {

// A side is the m of Winograd's F(m, r): the outputs along each axis of a tile. Direct convolution has 1.
std::vector<int64_t> worthwhile_sides(const Task& task, const Target& target);
int64_t likeliest_side(const Task& task, const Target& target);
// Whether the paired and Strassen algorithms could, at their best, beat the likeliest side.
bool are_pairs_worthwhile(const Task& task, const Target& target);
bool is_strassen_worthwhile(const Task& task, const Target& target);

Choices<Weights> weight_formats(const Task& task, const Target& target, int64_t side);
bool wants_tiles(const Task& task, const Target& target);
bool wants_transposing(const Task& task, const Target& target);
bool wants_folded_pad(const Task& task, const Target& target);

// A GEMM whose algorithm and operands are chosen, and whose nest is not.
struct Form {
  Form(const Task& of_task, const Machine& on_machine, const GemmSchedule& so_far);

  struct Chunking {
    int64_t k_block = 0;
    int64_t chunks = 1;
    int64_t run_steps = 0;  // The most that the microkernel takes at a time,
    bool is_fixed = false;  // and whether it always does.
    bool can_split = false;
  };
  const Chunking& chunking_of(int64_t k_block) const;
  const Chunking& chunking_within(int64_t depth) const;

  bool prepares_a() const;
  bool packs_b_at_run_time() const;
  bool can_prefetch() const;
  bool can_prefetch_a() const;
  bool can_prefetch_c() const;

  double cycles_with(TileShape tile) const;
  TileShape likeliest_tile() const;
  // The most rows, and the most of K, that a block should have by default.
  int64_t likeliest_rows() const;
  int64_t likeliest_depth(TileShape tile, LoopOrder order) const;
  bool wants_packed_a() const;
  bool wants_packed_b() const;
  bool wants_shared_a() const;
  bool wants_prefetch(TileShape tile) const;
  bool wants_prefetch_of(const Operand& operand) const;

  const Task& task;
  const Machine& machine;
  GemmSchedule schedule;
  Operands operands;
  Instruction instruction;
  GemmExtents extents;
  Expr rows;  // Of the result: pixels, squares of them, or pairs of rows.
  std::vector<TileShape> tiles;
  std::vector<Chunking> chunkings;  // Distinct, by rising size. The last is all of K.

  // At the size that the task is tuned at.
  int64_t m = 0;
  int64_t n = 0;
  int64_t row_bytes = 0;  // Of A, in one plane.
  bool has_weights = false;
  bool fits_l2 = false;  // All of B.
  bool is_resident = false;
};

}  // namespace hone
