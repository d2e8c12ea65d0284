// The one loop nest of every matmul and convolution on a processor, and the parts that plug into it.
//
// C[batch, row, column] = sum over k of A[batch, row, k] * B[batch, k, column]. The columns are cut into
// panels as wide as a register tile (NR), the rows into tiles (MR), and K into chunks (KC). A block has so
// many tiles (MC) and so many panels (NC).
//
//   for each batch and block                         (the threads share these, down to single panels)
//     prepare the block's rows of A
//     for each panel, chunk and tile                 (in the schedule's order)
//       prepare this chunk of B's panel, unless that was done for an earlier tile
//       tile += A[tile, chunk] x B[chunk, panel]     (the microkernel)
//       keep the tile for the next chunk, or after the last give it to the epilogue
#pragma once

#include <memory>

#include "compiler/schedules/family.h"
#include "compiler/schedules/gemm/tiling.h"
#include "compiler/schedules/vector/blocks.h"
#include "compiler/schedules/vector/vectorizer.h"

namespace hone {

// A GEMM's extents in the microkernel's units: rows may be pairs, and K is counted in steps. A step is the
// elements of K that one instruction multiplies.
struct GemmExtents {
  Expr batches;
  Expr rows;
  Expr columns;
  Shape runs;  // The axes of K, apart from...
  Expr steps;  // ...its innermost run, which has one stride in A.
  // Winograd's convolution and Strassen's algorithm multiply several matrices, or planes. Those of a group
  // read the same chunk of B.
  int64_t groups = 1;
  int64_t planes_in_group = 1;

  Expr all_steps() const { return element_count(runs) * steps; }
  int64_t planes() const { return groups * planes_in_group; }
};

// A block size of 0 means the whole axis.
struct NestSchedule {
  TileShape tile;
  int64_t m_block = 0;  // In rows, columns and elements of K.
  int64_t n_block = 0;
  int64_t k_block = 0;
  LoopOrder order = LoopOrder::nkm;
  Split split = Split::blocks;
  int64_t unroll = 1;
  bool prefetch = false;    // The next chunk of B.
  bool prefetch_a = false;  // The data of the next block.
  bool prefetch_c = false;  // What the epilogue will read and write.
};

// How a schedule cuts a GEMM up.
struct Blocking {
  Blocking(const Instruction& instruction, const GemmExtents& extents, const NestSchedule& schedule);

  RowTiling tiling;
  int64_t width;  // Of a panel.
  Expr panels;
  Blocks row_blocks;    // Of tiles.
  Blocks panel_blocks;  // Of panels.
  bool is_long;         // Its chunks then make up the blocks of a long sum, as in long_sum.h.
  Blocks pieces;        // Of a run's steps.
  bool is_chunked;      // A chunk is then a piece of one run, and otherwise all of K.
  Expr chunks;
  Expr chunk_steps;  // Of a full one.

  int64_t block_rows() const { return row_blocks.size * tiling.height(); }
};

// A range of consecutive steps of K.
struct Stretch {
  Indices run;  // Its position on the outer axes, unless it takes in all of them.
  Expr first;   // Within the run.
  Expr steps;
  Expr start;  // Within all of K.
};

// The current position in the loop nest. Each loop fills in its own fields.
struct Site {
  Expr batch;
  Expr first_tile;  // Of the block.
  Expr tiles;
  Expr first_row;
  Expr end_row;
  Expr origin;  // What is prepared for a row lies in place `row - origin` of its scratch.

  Expr panel;
  Expr first_panel;  // Of those that this thread takes in the block.
  Expr end_panel;
  Expr columns;  // The last panel may have fewer than its width.

  Expr group = 0;
  Expr plane = 0;  // Within the group.
  Expr chunk_number;
  Stretch chunk;
  Stretch run;  // The part of the chunk that the microkernel is at.

  Expr place;  // Of the tile in the block.
  int64_t height = 0;
  RowTiling::RowAt row_at;
};

class Nest;

// Each part reserves its scratch when it is made, and emits code when the nest calls it.
struct NestPart {
  NestPart() = default;
  NestPart(const NestPart&) = delete;
  NestPart& operator=(const NestPart&) = delete;
  virtual ~NestPart() = default;
};

// Where the rows of A come from.
struct SourceOfA : NestPart {
  struct Row {
    Expr base;
    Expr bytes;  // From the base to the run's first step.
    Expr step_bytes;
    bool is_invariant = false;
    Expr is_zero = boolean(false);  // It lies in a convolution's padding.
    Expr stride;                    // In bytes to the next row. Only tiles need it.
  };

  virtual void start_phase() {}
  virtual void prepare(const Site& /*block*/) {}
  virtual Row row(const Site& site, const Expr& row) = 0;
};

// How B is stored, and read into registers.
struct FormatOfB : NestPart {
  virtual void prepare(const Site& chunk) = 0;
  // Emits `body` for each way in which the site's plane may be read.
  virtual void dispatch(const Site& /*site*/, const loop::Builder::Block& body) { body(); }
  virtual Expr read(const Site& site, int64_t vector, const Expr& step) = 0;
  // Prefetches this tile's share of the next chunk of B.
  virtual Lookahead lookahead(const Site& /*site*/) { return {}; }
};

// What happens to a tile in registers. Some instructions need more than their products summed.
struct Microkernel : NestPart {
  virtual void start_phase() {}
  virtual void end_phase() {}
  // Makes the site's register tile, with its accumulators at zero.
  virtual std::unique_ptr<RegisterTile> make_tile(Nest& nest, const Site& site);
  virtual void prepare(const Site& /*block*/) {}
  virtual void start(const Site& /*site*/, RegisterTile& /*tile*/) {}
  virtual void multiply(const Site& /*site*/, RegisterTile& tile, const Steps& steps) {
    tile.multiply(steps);
  }
  virtual void finish(const Site& /*site*/, RegisterTile& /*tile*/) {}
};

// What is done with a tile's accumulators once all of K has been summed.
struct Epilogue : NestPart {
  virtual void prefetch(const Site& site) = 0;  // Before the tile's last chunk.
  // `room` is the scratch that holds the tile's accumulators between chunks.
  virtual void finish_tile(const Site& site, RegisterTile& tile, const Expr& room) = 0;
  virtual void finish_panel(const Site& /*site*/) {}
};

class Nest {
 public:
  Nest(const Task& of_task, const Machine& on_machine, const Instruction& by_instruction,
       GemmExtents of_extents, const NestSchedule& by_schedule);

  // Adds the nest's phases to the kernel.
  void emit(SourceOfA& a, FormatOfB& format, Microkernel& microkernel, Epilogue& epilogue);

  // Appends a phase to the kernel. `body` emits its code with `b` and `vectorizer`.
  void add_phase(const loop::Builder::Block& body);

  // Scratch of so many bytes: a thread's own, or one that all threads and phases see.
  Expr local(const Expr& bytes);
  Expr shared(const Expr& bytes);
  // Scratch for what is prepared of A, which holds `prepared_rows()` rows at a time.
  Expr for_prepared_rows(const Expr& bytes) { return shares_a() ? shared(bytes) : local(bytes); }
  Expr prepared_rows() const;
  int64_t tiles_in_block() const;  // At the size that the task is tuned at.

  // Where a row of the site's panel has its sums between chunks, for one of all the planes.
  Expr sums_at(const Site& site, const Expr& plane, const Expr& row) const;
  int64_t vectors_in(const Site& site) const;
  // The lanes of `count` of the panel's vectors, from `vector` on, taken as one wide vector.
  Lanes lanes_of(const Site& site, int64_t vector, int64_t count = 1) const;
  // The panel and the first step of the chunk that follows the site's in this thread.
  std::pair<Expr, Expr> next_chunk(const Site& site) const;
  // Calls `body` for each run of K in `chunk`, which may be all of K.
  void for_each_run(const Stretch& chunk, const std::function<void(const Stretch&)>& body);
  Stretch all_of_k() const { return {{}, 0, extents.steps, 0}; }

  const Task& task;
  const Target& target;
  const Instruction instruction;
  const GemmExtents extents;
  const NestSchedule schedule;
  const Blocking cut;
  Kernel kernel;
  loop::Builder b;
  std::optional<Vectorizer> vectorizer;

 private:
  struct Parts {
    SourceOfA& a;
    FormatOfB& b;
    Microkernel& microkernel;
    Epilogue& epilogue;
  };
  using Block = loop::Builder::Block;

  bool shares_a() const { return schedule.split == Split::panels; }
  void enter_block(Site& site, const Expr& batch, const Expr& first_tile, int64_t most_tiles);
  void for_each_panel(Site& site, const Block& body);
  void for_each_chunk(Site& site, const Block& body);
  void for_each_tile(Site& site, const Block& body);
  void emit_block(Site& site, const Parts& parts);
  void emit_tile(Site& site, const Parts& parts);
  void multiply_run(const Site& site, const Parts& parts, RegisterTile& tile);
  Expr all_rows() const { return max(extents.batches * extents.rows, 1); }
  Expr data_bytes() const;
  Lookahead next_block(const Site& site);
  void add_slices(const Parts& parts);
  Expr slice_at(const Site& site, const Expr& slice) const;

  int64_t slices_;  // Of K, each summed by another thread.
  Expr slice_;
  Expr first_chunk_;  // Of the slice.
  Expr end_chunk_;
  Expr fetched_;       // The address up to which the next block's data has been asked for.
  bool keeps_tiles_;   // Sums are kept for the whole of a block's rows,
  bool keeps_panels_;  // and for all of its panels.
  int64_t plane_sums_ = 0;
  Expr sums_;
  Expr wide_sums_;   // The same in float64, for a long sum.
  Expr slice_sums_;  // Of the whole result, for each slice.
};

}  // namespace hone
