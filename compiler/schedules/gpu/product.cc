// Shared memory holds a ring of stages, each with a panel of both factors. With one barrier for each step:
//
//   start to fill all stages but one
//   for each step along k:
//     wait for this step's copies; barrier     every warp has now left the stage of the step before
//     start to fill that stage
//     multiply this step's panels
//     store what went through registers
//
// With k split, each block leaves its totals in scratch, and a second launch adds them in a fixed order.
#include "compiler/schedules/gpu/product.h"

#include "compiler/schedules/gpu/warp_tile.h"

namespace hone::gpu {
namespace {

// Blocks that run together take so many rows of tiles, and so share panels of both factors in the L2 cache.
constexpr int64_t kRowsOfTiles = 8;
// For addresses, counts and the fewest fragments.
constexpr int64_t kSpareRegisters = 32;

class ProductKernel {
 public:
  ProductKernel(const Task& task, const Target& target, Numbers numbers, const ProductSchedule& schedule)
      : task_(task),
        target_(target),
        numbers_(numbers),
        schedule_(schedule),
        product_(product_on_gpu(task)),
        tile_(schedule.block_tile()),
        step_(schedule.depth_bytes / size_of(staged_dtype(numbers))),
        steps_(ceil_div(ceil_div(product_.depth, step_), schedule.splits)),
        splits_(steps_.as_integer() ? ceil_div(product_.depth, steps_ * step_) : schedule.splits),
        factors_{prepare(0), prepare(1)},
        phase_(task, target, element_count(blocks()), schedule.threads()) {}

  Kernel emit() {
    place(phase_.vectorizer, placed_);
    const Indices block = unflatten(phase_.grid.block(), blocks());
    batch_ = phase_.b.let(block[0], "batch");
    split_ = phase_.b.let(block[1], "split");
    firsts_ = {phase_.b.let(block[2] * blocks()[4] + block[4], "tile_row") * tile_.rows,
               phase_.b.let(block[3], "tile_column") * tile_.columns};
    const std::vector<Piece> pieces = pieces_of(multiply());
    phase_.grid.resident_blocks = schedule_.resident_blocks();
    phase_.grid.least_registers =
        schedule_.warp_tile.rows * schedule_.warp_tile.columns / loop::kWarp + kSpareRegisters;
    if (splits_.is(1)) {
      finish(pieces);
    } else {
      add_splits(pieces);
    }
    return std::move(kernel_);
  }

 private:
  Factor prepare(int64_t input) {
    Factor factor = factor_of(task_, input, numbers_);
    if (is_packed(task_, input)) return pack(task_, factor, numbers_, kernel_, placed_);
    return schedule_.converts_first ? convert_first(task_, target_, factor, numbers_, kernel_, placed_)
                                    : factor;
  }

  Shape blocks() const {
    const Expr rows = ceil_div(product_.rows, tile_.rows);
    const int together = dividing_width(rows, kRowsOfTiles);
    return {product_.batches, splits_, rows / together, ceil_div(product_.columns, tile_.columns), together};
  }

  std::vector<Totals> multiply() {
    loop::Builder& b = phase_.b;
    const Expr warp = phase_.grid.thread() / loop::kWarp;
    const TileShape own = schedule_.warp_tile;
    const std::array sides{Side{{factors_[0], numbers_, tile_.rows, schedule_.depth_bytes},
                                warp / schedule_.warps.columns * own.rows,
                                own.rows},
                           Side{{factors_[1], numbers_, tile_.columns, schedule_.depth_bytes},
                                warp % schedule_.warps.columns * own.columns,
                                own.columns}};
    const int64_t stages = std::min(schedule_.stages, steps_->range.max + 1);
    const int64_t stage_bytes = sides[0].panel.bytes() + sides[1].panel.bytes();
    phase_.grid.block_bytes = std::min(stages, steps_->range.max) * stage_bytes;
    const auto starts_of = [&](const Expr& step) {
      const Expr start = b.let(step % stages, "stage") * stage_bytes;
      return std::array{start, start + sides[0].panel.bytes()};
    };
    const bool copies = target_.capability >= 80;
    const auto fill = [&](const Expr& step, const loop::Builder::Block& meanwhile) {
      const Expr wanted = step < steps_;
      const std::array starts = starts_of(step);
      const Expr first_k = b.let(split_ * steps_ + clamped(step, steps_), "step") * step_;
      std::vector<loop::Builder::Block> stores;
      for (const size_t which : {0, 1})
        stores.push_back(start_filling(phase_, factors_[which], sides[which].panel,
                                       {wanted, batch_, firsts_[which], first_k}, starts[which]));
      if (copies) b.commit_copies();
      meanwhile();
      for (const loop::Builder::Block& store : stores) store();
    };

    const WarpTile tile =
        (schedule_.uses_tensor_cores ? tensor_core_tiles : thread_tiles)(phase_, numbers_, sides);
    for (int64_t step = 0; step < stages - 1; ++step) fill(step, [] {});
    b.loop("k", 0, steps_, [&](const Expr& step) {
      if (copies) b.await_copies(stages - 2);
      b.barrier();
      fill(step + stages - 1, [&] { tile.multiply(starts_of(step)); });
    });
    if (copies) b.await_copies(0);
    return tile.totals;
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

  void finish(std::vector<Piece> pieces) {
    for (Piece& piece : pieces) piece.value = cast(task_.definition.stages[0].type.dtype, piece.value);
    phase_.vectorizer.finish(std::move(pieces));
    kernel_.phases.push_back(phase_.finish());
  }

  void add_splits(std::vector<Piece> pieces) {
    const Stage& sum = task_.definition.stages[0];
    const DType dtype = pieces[0].value->type.dtype;
    Layout layout = layout_of_stage(task_, sum);
    layout.strides.push_back(element_count(sum.type.shape));
    const Memory partial = add_scratch(kernel_, {dtype, {layout.strides.back(), splits_}}, layout);
    for (Piece& piece : pieces) piece.indices.push_back(split_);
    phase_.vectorizer.store(partial, pieces);
    kernel_.phases.push_back(phase_.finish());

    const auto tensor = std::ssize(task_.inputs);
    const Stage whole =
        reduce_stage(sum.type.shape, Reduction::sum, {splits_}, [&](Indices i, const Indices& r) {
          i.push_back(r[0]);
          return element(tensor, dtype, i);
        });
    kernel_.phases.push_back(finish_stage(task_, target_, whole, {{tensor, partial}}, {.lanes = 4}));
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
  Kernel kernel_;
  Placed placed_;
  std::array<Factor, 2> factors_;
  Phase phase_;
  Expr batch_;
  Expr split_;
  std::array<Expr, 2> firsts_;  // The tile's row and column.
};

}  // namespace

Kernel lower_product(const Task& task, const Target& target, Numbers numbers,
                     const ProductSchedule& schedule) {
  return ProductKernel(task, target, numbers, schedule).emit();
}

}  // namespace hone::gpu
