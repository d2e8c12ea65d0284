// A fused kernel runs all its stages on one tile of rows before the next tile, so the intermediate results
// stay in a thread's own scratch, and so in its cache. One stage may slide a window over its predecessor's
// result:
//
//   for each image or head, and each tile of rows                         (shared among the threads)
//     keep the window's input rows that the previous tile also read
//     for each other input row, and each stage before the window: call its kernel on that row
//     for each remaining stage: call its kernel on the tile
//
// Take a 1x1 convolution and then a 3x3 depthwise one, in tiles of 4 rows. Output rows 4 to 7 read rows 3 to
// 8 of the first result. If this thread has just done rows 0 to 3, it keeps rows 3 and 4, and computes 5 to
// 8.
#include "compiler/schedules/fused/kernel.h"

#include <algorithm>

#include "compiler/schedules/vector/vectorizer.h"
#include "support/error.h"

namespace hone {
namespace {

Layout scratch_layout(const Operand& whole, const Shape& shape) {
  return dense_layout(shape, memory_order(whole.layout));
}

Expr moved(const Expr& address, const Expr& elements, const Operand& operand) {
  return offset(address, elements, size_of(operand.type.dtype));
}

// For each of the stage's inputs, its index among the fused kernel's, or -1 for the previous stage's result.
std::vector<int64_t> positions_of(const Task& fused, size_t stage) {
  std::vector<int64_t> positions;
  int64_t next = 0;
  for (const Task& task : std::span(fused.fused_stages).first(stage + 1)) {
    positions.clear();
    for (int64_t input = 0; input < std::ssize(task.inputs); ++input)
      positions.push_back(input == task.fed_input ? -1 : next++);
  }
  return positions;
}

class FusedKernel {
 public:
  FusedKernel(const Task& fused, Expr rows, const StageLowering& lower_stage)
      : fused_(fused),
        rows_(std::move(rows)),
        lower_stage_(lower_stage),
        height_(fused.output.type.shape[row_axis_of(fused)]),
        window_(window_stage_of(fused.fused_stages)) {}

  Kernel emit() {
    for (size_t stage = 1; stage < fused_.fused_stages.size(); ++stage)
      passed_.push_back(add_local(bytes_fed_to(fused_, stage, rows_)));
    const Shape& shape = fused_.output.type.shape;
    Shape items(shape.begin(), shape.begin() + batch_axes_of(fused_.fused_stages));
    items.push_back(rows_ == height_ ? 1 : ceil_div(height_, rows_));
    const Expr last_item = b_.declare(-2, "last");
    b_.share("tile", element_count(items), [&](const Expr& item) {
      at_ = unflatten(item, items);
      for (Expr& index : at_) index = b_.let(index);
      const Expr tile = at_.back();
      // The last tile overlaps the one before it, if the tile's rows do not divide the height.
      const Expr first = rows_ == height_ ? 0 : b_.let(min(tile * rows_, height_ - rows_));
      if (window_ > 0) emit_rows(window_ - 1, first, tile > 0 && equal(last_item + 1, item));
      for (size_t stage = window_; stage < fused_.fused_stages.size(); ++stage) {
        if (slides(fused_.fused_stages[stage])) {
          emit_window(stage, tile, rows_, 0);
        } else {
          call(stage, fused_row_tile(fused_, stage, rows_), first, first);
        }
      }
      b_.assign(last_item, item);
    });
    kernel_.phases.push_back(b_.finish());
    return std::move(kernel_);
  }

 private:
  Expr add_local(const Expr& bytes) {
    return offset(loop::local_parameter(), reserve(kernel_.local_bytes, bytes), 1);
  }

  // Calls a stage's kernel on one tile. In the fused kernel's own operands, the tile starts at `data_row` of
  // the stage's first input and at `row` of the others. In scratch, it starts `skip_in` or `skip_out`
  // elements in.
  void call(size_t stage, const RowTile& tile, const Expr& data_row, const Expr& row, const Expr& skip_in = 0,
            const Expr& skip_out = 0) {
    std::vector<int64_t> positions = positions_of(fused_, stage);
    const Kernel own = lower_stage_(stage, tile.task);
    for (const auto& [input, packing] : own.packings) {
      ensure(kernel_.packings.try_emplace(positions[input], packing).first->second.stages == packing.stages,
             "all tiles pack their weights alike");
    }
    positions.push_back(stage + 1 == fused_.fused_stages.size() ? std::ssize(fused_.inputs) : -1);
    std::vector<Expr> operands;
    for (size_t k = 0; k < positions.size(); ++k) {
      const bool is_input = k < tile.task.inputs.size();
      const Operand& operand = is_input ? tile.task.inputs[k] : tile.task.output;
      if (positions[k] < 0) {
        operands.push_back(is_input ? moved(passed_[stage - 1], skip_in, operand)
                                    : moved(passed_[stage], skip_out, operand));
        continue;
      }
      Indices at = at_;
      at.back() = k == 0 ? data_row : row;
      const Expr position = position_of({tile.steps[k]}, at);
      ensure(position.is(0) || !own.packings.contains(static_cast<int64_t>(k)),
             "all tiles read the same packed weights");
      operands.push_back(moved(b_.operand(positions[k]), position, operand));
    }
    const Expr shared = add_local(own.shared_bytes);
    const Expr local = add_local(own.local_bytes);
    for (const loop::Function& phase : own.phases) b_.call(phase, operands, shared, local, true);
  }

  int64_t row_size(size_t stage) const {
    const Shape& shape = fused_.fused_stages[stage].output.type.shape;
    return (shape[1] * shape[3])->integer;
  }

  // Fills the scratch that `stage` writes and the window reads. `follows` says that this thread has just
  // computed the tile above, so that the rows which both read can be kept.
  void emit_rows(size_t stage, const Expr& first, const Expr& follows) {
    const Operand& image = fused_.fused_stages[stage].output;
    const RowReach reach = reach_of(fused_.fused_stages[stage + 1]);
    const Expr start = reach.start(first);
    const Expr kept = max(reach.count(rows_) - rows_ * reach.stride, 0);
    b_.when(follows, [&] {
      const Expr from = moved(passed_[stage], rows_ * reach.stride * row_size(stage), image);
      // The copy runs forward, at most a row at a time, so its source and destination may overlap.
      const int lanes = row_size(stage) < 16 ? 1 : 16;
      for_each_vector(b_, kept * row_size(stage), {lanes}, [&](const std::vector<Lanes>& group) {
        const Lanes& run = group[0];
        b_.store(moved(passed_[stage], run.first, image),
                 load({image.type.dtype, lanes}, moved(from, run.first, image), false, run.mask()),
                 run.mask());
      });
    });
    const Expr end = min(start + reach.count(rows_), image.type.shape[2]);
    b_.loop("row", max(start + select(follows, kept, 0), 0), end, [&](const Expr& row) {
      for (size_t own = 0; own <= stage; ++own) {
        const Expr skip = own == stage ? (row - start) * row_size(stage) : 0;
        if (slides(fused_.fused_stages[own])) {
          emit_window(own, row, 1, skip);
        } else {
          call(own, fused_row_tile(fused_, own, rows_), row, row, 0, skip);
        }
      }
    });
  }

  // The tiles at the image's edges have kernels of their own, which know their padding.
  void emit_window(size_t stage, const Expr& tile, const Expr& rows, const Expr& skip_out) {
    const RowReach reach = reach_of(fused_.fused_stages[stage]);
    const auto padding_of = [&](int64_t number) {
      const Expr start = reach.start(rows * number);
      return std::pair(
          max(-start, 0)->integer,
          max(start + reach.count(rows) - fused_.fused_stages[stage].inputs[0].type.shape[2], 0)->integer);
    };
    const int64_t tiles = (fused_.fused_stages[stage].output.type.shape[2] / rows)->integer;
    for (int64_t begin = 0, end = 0; begin < tiles; begin = end) {
      const std::pair<int64_t, int64_t> padding = padding_of(begin);
      while (end < tiles && padding_of(end) == padding) ++end;
      b_.when(tile >= begin && tile < end, [&] {
        call(stage, fused_row_tile(fused_, stage, rows, padding.first, padding.second),
             reach.start(tile * rows) + padding.first, tile * rows,
             stage > 0 ? padding.first * row_size(stage - 1) : 0, skip_out);
      });
    }
  }

  const Task& fused_;
  Expr rows_;
  const StageLowering& lower_stage_;
  Expr height_;
  size_t window_;
  loop::Builder b_;
  Kernel kernel_;
  std::vector<Expr> passed_;  // The scratch for each stage's result but the last.
  Indices at_;                // Along the batch axes, and then the tile.
};

}  // namespace

RowTile fused_row_tile(const Task& fused, size_t stage, const Expr& rows, int64_t top, int64_t bottom) {
  std::optional<RowTile> tile =
      row_tile_of(fused_stage_of(fused, stage), batch_axes_of(fused.fused_stages),
                  stage < window_stage_of(fused.fused_stages) ? 1 : rows, top, bottom);
  if (!tile) throw failure("internal error: a fused stage cannot be cut into tiles");
  Task& task = tile->task;
  // Two threads may write the rows in which tiles overlap, and must write the same bits. So algorithms whose
  // rounding depends on a row's position in the tile, such as Winograd's, are ruled out.
  const Expr& height = fused.output.type.shape[row_axis_of(fused)];
  if (rows != height && !(height % rows).is(0)) task.plain_sums = true;
  if (stage > 0) {
    Operand& fed = task.inputs[task.fed_input];
    fed.layout = scratch_layout(fused.fused_stages[stage - 1].output, fed.type.shape);
  }
  if (stage + 1 < fused.fused_stages.size())
    task.output.layout = scratch_layout(fused.fused_stages[stage].output, task.output.type.shape);
  return std::move(*tile);
}

Expr bytes_fed_to(const Task& fused, size_t stage, const Expr& rows) {
  const TensorType fed =
      fused_row_tile(fused, stage, rows).task.inputs[fused.fused_stages[stage].fed_input].type;
  return element_count(fed.shape) * size_of(fed.dtype);
}

Kernel lower_in_row_tiles(const Task& fused, const Expr& rows, const StageLowering& lower_stage) {
  return FusedKernel(fused, rows, lower_stage).emit();
}

}  // namespace hone
