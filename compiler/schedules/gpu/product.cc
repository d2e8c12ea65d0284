// The GPU's GEMM. Each block computes a tile of C, in a software pipeline along K. Shared memory holds a ring
// of stages, each with a panel of A and one of B. There is one barrier for each step:
//
//   start to fill all stages but one
//   for each step along k:
//     wait for this step's copies; barrier     every warp has now left the stage of the step before
//     start to fill that stage
//     multiply this step's panels
//     store what went through registers
//
// Under split-K, several blocks share a tile, and fixup.h or a second launch adds their accumulators. Under
// stream-K (Osama and others, 2023) the steps of all tiles are laid end to end, and each block takes an equal
// stretch, so no multiprocessor idles through a last wave. With 3 tiles of 4 steps and 2 blocks:
//
//   step    0 1 2 3 | 4 5 6 7 | 8 9 10 11
//   block   0 0 0 0 | 0 0 1 1 | 1 1  1  1      and only the middle tile needs a fixup
#include "compiler/schedules/gpu/product.h"

#include "compiler/schedules/gpu/fixup.h"

namespace hone::gpu {
namespace {

// Tiles are numbered in groups of up to this many rows, so that blocks which run at the same time share
// panels of both A and B in the L2 cache.
constexpr int64_t kRowsOfTiles = 8;
// The registers that a thread needs beside its accumulators: addresses, counters and fragments of A and B.
constexpr int64_t kSpareRegisters = 32;
constexpr int64_t kTotalBytes = 4;
constexpr int64_t kStagedRows = 16;

// Under stream-K, so many blocks share a multiprocessor if its registers allow.
constexpr int64_t kStreamsTogether = 2;

class ProductKernel {
 public:
  ProductKernel(const Task& task, const Machine& machine, Numbers numbers, const ProductSchedule& schedule)
      : task_(task),
        target_(machine.target),
        numbers_(numbers),
        schedule_(schedule),
        product_(product_on_gpu(task)),
        tile_(schedule.block_tile()),
        step_(schedule.depth_bytes / size_of(staged_dtype(numbers))),
        steps_(ceil_div(ceil_div(product_.depth, step_), schedule.splits)),
        splits_(steps_.as_integer() ? ceil_div(product_.depth, steps_ * step_) : schedule.splits),
        streams_(machine.threads * std::min(schedule.resident_blocks(), kStreamsTogether)),
        factors_{prepare(0), prepare(1)},
        phase_(task, target_,
               is_streamed() ? ceil_div(all_steps(), share()) : element_count(tiles()) * splits_,
               schedule.threads()) {}

  Kernel emit() {
    place(phase_.vectorizer, placed_);
    phase_.grid.resident_blocks = schedule_.resident_blocks();
    phase_.grid.least_registers =
        schedule_.warp_tile.rows * schedule_.warp_tile.columns / loop::kWarp + kSpareRegisters;
    const Expr block = phase_.grid.block();
    if (is_streamed()) {
      emit_stream();
    } else {
      const Expr number = phase_.b.let(block / splits_, "tile");
      const Expr split = phase_.b.let(block % splits_, "split");
      const WarpTile tile = multiply(number, split * steps_, steps_);
      if (!splits_.is(1) && schedule_.fixup == Fixup::launch)
        return add_in_launch(pieces_of(tile.totals), split);
      join_and_finish(tile, phase_.grid.blocks, {splits_, split, number, [&](const Expr& sharer) {
                                                   return number * splits_ + sharer;
                                                 }});
    }
    kernel_.phases.push_back(phase_.finish());
    return std::move(kernel_);
  }

 private:
  Factor prepare(int64_t input) {
    Factor factor = factor_of(task_, input, numbers_);
    if (is_packed(task_, input)) return pack(task_, factor, numbers_, kernel_, placed_);
    return schedule_.converts_first && needs_rounding(task_, input, numbers_)
               ? convert_first(task_, target_, factor, numbers_, kernel_, placed_)
               : factor;
  }

  Shape tiles() const {
    const Expr rows = ceil_div(product_.rows, tile_.rows);
    const int together = dividing_width(rows, kRowsOfTiles);
    return {product_.batches, rows / together, ceil_div(product_.columns, tile_.columns), together};
  }

  bool is_streamed() const { return schedule_.fixup == Fixup::stream_k; }
  Expr all_steps() const { return element_count(tiles()) * steps_; }
  Expr share() const { return max(ceil_div(all_steps(), streams_), 1); }

  // Stream-K. A block shares at most two tiles: its first with earlier blocks, and its last with later ones.
  // So it has a slot of partial sums for each, and its arrival counter serves the last.
  void emit_stream() {
    loop::Builder& b = phase_.b;
    const Expr block = phase_.grid.block();
    const Expr begin = b.let(block * share(), "begin");
    const Expr end = b.let(min(begin + share(), all_steps()), "end");
    b.loop("tile", begin / steps_, ceil_div(end, steps_), [&](const Expr& number) {
      const Expr first = b.let(max(begin - number * steps_, 0), "first");
      const Expr steps = b.let(max(min(end - number * steps_, steps_) - first, 1), "steps");
      const Expr leader = b.let(number * steps_ / share(), "leader");
      const Expr sharers = b.let((number * steps_ + steps_ - 1) / share() - leader + 1, "sharers");
      b.barrier();
      join_and_finish(multiply(number, first, steps), 2 * streams_,
                      {sharers, block - leader, leader,
                       [&](const Expr& sharer) { return 2 * (leader + sharer) + 1 - min(sharer, 1); }});
    });
  }

  // The main loop: accumulates `steps` steps of K, from `first_step` on, for tile `number`.
  WarpTile multiply(const Expr& number, const Expr& first_step, const Expr& steps) {
    loop::Builder& b = phase_.b;
    const Indices place = unflatten(number, tiles());
    batch_ = b.let(place[0], "batch");
    firsts_ = {b.let(place[1] * tiles()[3] + place[3], "tile_row") * tile_.rows,
               b.let(place[2], "tile_column") * tile_.columns};
    const TileShape own = schedule_.warp_tile;
    const std::array sides{
        Side{{factors_[0], numbers_, tile_.rows, schedule_.depth_bytes}, first_of_warp()[0], own.rows},
        Side{{factors_[1], numbers_, tile_.columns, schedule_.depth_bytes}, first_of_warp()[1], own.columns}};
    const int64_t stages = std::min(schedule_.stages, steps_->range.max + 1);
    const int64_t stage_bytes = sides[0].panel.bytes() + sides[1].panel.bytes();
    phase_.grid.block_bytes = std::min(stages, steps_->range.max) * stage_bytes;
    const auto starts_of = [&](const Expr& step) {
      const Expr start = b.let(step % stages, "stage") * stage_bytes;
      return std::array{start, start + sides[0].panel.bytes()};
    };
    const bool copies = has_async_copies(target_);
    const auto fill = [&](const Expr& step, const loop::Builder::Block& meanwhile) {
      const Expr wanted = step < steps;
      const std::array starts = starts_of(step);
      const Expr first_k = b.let(first_step + clamped(step, steps), "step") * step_;
      std::vector<loop::Builder::Block> stores;
      for (const size_t which : {0, 1})
        stores.push_back(start_filling(phase_, factors_[which], sides[which].panel,
                                       {wanted, batch_, firsts_[which], first_k}, starts[which]));
      if (copies) b.commit_copies();
      meanwhile();
      for (const loop::Builder::Block& store : stores) store();
    };

    WarpTile tile = (schedule_.uses_tensor_cores ? tensor_core_tiles : thread_tiles)(phase_, numbers_, sides);
    for (int64_t step = 0; step < stages - 1; ++step) fill(step, [] {});
    b.loop("k", 0, steps, [&](const Expr& step) {
      if (copies) b.await_copies(stages - 2);
      b.barrier();
      fill(step + stages - 1, [&] { tile.multiply(starts_of(step)); });
    });
    if (copies) b.await_copies(0);
    return tile;
  }

  // The first row and column of this warp's tile, within the block's tile.
  std::array<Expr, 2> first_of_warp() const {
    const Expr warp = phase_.grid.thread() / loop::kWarp;
    return {warp / schedule_.warps.columns * schedule_.warp_tile.rows,
            warp % schedule_.warps.columns * schedule_.warp_tile.columns};
  }

  void join_and_finish(const WarpTile& tile, const Expr& slots, const Sharers& sharers) {
    const bool is_staged = schedule_.epilogue == Epilogue::shared;
    const auto finish_all = [&] { is_staged ? finish_through_shared(tile) : finish(tile.totals); };
    if (is_staged)
      phase_.grid.block_bytes =
          std::max(phase_.grid.block_bytes, phase_.grid.threads / loop::kWarp * staged_bytes());
    if (sharers.count.is(1)) return finish_all();
    const Expr scratch =
        offset(loop::shared_parameter(),
               reserve(kernel_.shared_bytes, slots * tile_.rows * tile_.columns * kTotalBytes), 1);
    const Expr flag = offset(loop::local_parameter(), reserve(phase_.grid.block_bytes, kTotalBytes), 1);
    phase_.b.when(join_totals(phase_, tile, sharers, scratch, flag), finish_all);
  }

  // Rows are padded by 8 words, so that those which one store writes fall in different shared-memory banks.
  int64_t staged_pitch() const { return schedule_.warp_tile.columns + 8; }
  int64_t staged_bytes() const { return kStagedRows * staged_pitch() * kTotalBytes; }

  // Tensor cores leave a thread only two adjacent accumulators. So each warp passes its tile through shared
  // memory, some rows at a time, and its threads read it back in whole vectors along the rows.
  void finish_through_shared(const WarpTile& tile) {
    constexpr int kLanes = kVectorBytes / kTotalBytes;
    loop::Builder& b = phase_.b;
    const Expr thread = phase_.grid.thread();
    const std::array first = first_of_warp();
    const int64_t vectors = schedule_.warp_tile.columns / kLanes;
    const auto at = [&](const Expr& row, const Expr& column) {
      return offset(loop::local_parameter(),
                    thread / loop::kWarp * staged_bytes() + (row * staged_pitch() + column) * kTotalBytes, 1);
    };
    for (int64_t top = 0; top < schedule_.warp_tile.rows; top += kStagedRows) {
      b.barrier();
      // The accumulators are ordered by their row of fragments.
      const int64_t each = std::ssize(tile.totals) * kStagedRows / schedule_.warp_tile.rows;
      for (const Totals& totals : std::span(tile.totals).subspan(top / kStagedRows * each, each))
        b.store(at(totals.row - first[0] - top, totals.column - first[1]), totals.values);
      b.barrier();
      for (int64_t turn = 0; turn < kStagedRows * vectors; turn += loop::kWarp) {
        const Expr row = (turn + thread % loop::kWarp) / vectors;
        const Expr column = thread % vectors * kLanes;
        finish({{first[0] + top + row, first[1] + column,
                 b.let(load({tile.registers[0]->type.dtype, kLanes}, at(row, column), false))}});
      }
    }
  }

  std::vector<Piece> pieces_of(const std::vector<Totals>& all) const {
    std::vector<Piece> pieces;
    for (const Totals& totals : all) {
      const Expr row = firsts_[0] + totals.row;
      const int width = dividing_width(product_.columns, totals.values->type.lanes);
      for (int first = 0; first < totals.values->type.lanes; first += width) {
        Lanes lanes = whole_vector((firsts_[1] + totals.column + first) / width, width, product_.columns);
        lanes.live = lanes.live && row < product_.rows;
        pieces.push_back({product_.result_at(batch_, clamped(row, product_.rows), lanes.index()), lanes,
                          slice_lanes(totals.values, first, width)});
      }
    }
    return pieces;
  }

  void finish(const std::vector<Totals>& totals) {
    std::vector<Piece> pieces = pieces_of(totals);
    for (Piece& piece : pieces) piece.value = cast(task_.definition.stages[0].type.dtype, piece.value);
    phase_.vectorizer.finish(std::move(pieces));
  }

  Kernel add_in_launch(std::vector<Piece> pieces, const Expr& split) {
    const Stage& sum = task_.definition.stages[0];
    const DType dtype = pieces[0].value->type.dtype;
    Layout layout = layout_of_stage(task_, sum);
    layout.strides.push_back(element_count(sum.type.shape));
    const Memory partial = add_scratch(kernel_, {dtype, {layout.strides.back(), splits_}}, layout);
    for (Piece& piece : pieces) piece.indices.push_back(split);
    phase_.vectorizer.store(partial, pieces);
    kernel_.phases.push_back(phase_.finish());

    const auto tensor = std::ssize(task_.inputs);
    const Stage whole =
        reduce_stage(sum.type.shape, Reduction::sum, {splits_}, [&](Indices i, const Indices& r) {
          i.push_back(r[0]);
          return element(tensor, dtype, i);
        });
    kernel_.phases.push_back(finish_stage(task_, target_, whole, {{tensor, partial}}, {.lanes = 4}));
    return std::move(kernel_);
  }

  const Task& task_;
  const Target& target_;
  Numbers numbers_;
  ProductSchedule schedule_;
  GemmView product_;
  TileShape tile_;  // Of a block.
  int64_t step_;    // Along k, in elements.
  Expr steps_;      // Of a block.
  Expr splits_;
  int64_t streams_;
  Kernel kernel_;
  Placed placed_;
  std::array<Factor, 2> factors_;
  Phase phase_;
  Expr batch_;

  std::array<Expr, 2> firsts_;  // The tile's row and column.
};

}  // namespace

Kernel lower_product(const Task& task, const Machine& machine, Numbers numbers,
                     const ProductSchedule& schedule) {
  return ProductKernel(task, machine, numbers, schedule).emit();
}

}  // namespace hone::gpu
