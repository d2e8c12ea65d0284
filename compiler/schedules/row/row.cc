// The row family: softmax, norms and reductions along contiguous rows. All stages of one row run together, so
// its reductions stay in registers and its other intermediates in the L1 cache.
//
// A row's next stage must wait for the horizontal reduction that ends the one before. To hide that latency,
// the rows of a tile are interleaved stage by stage. A softmax with a tile of 2 runs as
//
//   max(row 0), max(row 1), exp(row 0), exp(row 1), sum(row 0), sum(row 1), and so on.
#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/expr/rewrite.h"
#include "compiler/schedules/families.h"
#include "compiler/schedules/vector/long_sum.h"
#include "compiler/schedules/vector/vectorizer.h"

namespace hone {
namespace {

bool takes(const Task& task) {
  const AxisOrder axes = row_axes(task);
  if (axes.empty() || size_of(task.inputs[0].type.dtype) < 4) return false;
  return task.inputs[0].layout.strides[axes.back()].is(1);
}

class RowKernel {
 public:
  RowKernel(const Task& task, const Target& target, VectorWalk walk, int64_t tile)
      : task_(task),
        tile_(tile),
        target_(target),
        walk_(walk),
        axes_(row_axes(task)),
        rows_(task.inputs[0].type.shape) {
    for (const int64_t axis : axes_) row_.push_back(std::exchange(rows_[axis], 1));
  }

  Kernel emit() {
    const Expr count = element_count(rows_);
    b_.share("tile", ceil_div(count, tile_), [&](const Expr& tile) {
      std::vector<Vectorizer> rows(tile_, Vectorizer(b_, task_, target_));
      auto tensor = std::ssize(task_.inputs);
      for (const Stage& stage : task_.definition.stages) {
        for (int64_t place = 0; place < tile_; ++place) {
          vectorizer_ = &rows[place];
          // If the tile does not divide the rows, the last tile is filled by repeating the last row.
          const Expr row = tile * tile_ + place;
          emit_stage(stage, tensor,
                     unflatten(place == 0 || (count % tile_).is(0) ? row : min(row, count - 1), rows_));
        }
        ++tensor;
      }
    });
    kernel_.phases.push_back(b_.finish());
    return std::move(kernel_);
  }

 private:
  void emit_stage(const Stage& stage, int64_t tensor, const Indices& row) {
    const bool last = &stage == &task_.definition.result();
    if (stage.type.shape != rows_)
      return map(stage, row, last ? vectorizer_->output() : add_scratch(stage, tensor));
    const Expr body = substitute(stage.body, stage.axes, row);
    const Expr value =
        b_.let(stage.reduction == Reduction::none ? vectorizer_->value(body) : reduce(stage, body));
    vectorizer_->hold(tensor, value);
    if (last) vectorizer_->store(vectorizer_->output(), row, value);
  }

  Memory add_scratch(const Stage& stage, int64_t tensor) {
    const int64_t at = reserve(kernel_.local_bytes, element_count(row_) * size_of(stage.type.dtype));
    Memory memory{offset(loop::local_parameter(), at, 1), {Shape(rows_.size(), 0)}, false};
    const Layout dense = dense_layout(row_);
    for (size_t k = 0; k < axes_.size(); ++k) memory.layout.strides[axes_[k]] = dense.strides[k];
    vectorizer_->place(tensor, memory);
    return memory;
  }

  // The number of contiguous runs in a row, and their length.
  std::pair<Expr, Expr> runs_of_row() const {
    if (reshape_layout(row_layout(), row_, {element_count(row_)})) return {1, element_count(row_)};
    return {element_count({row_.begin(), row_.end() - 1}), row_.back()};
  }

  // Calls `body` for each unrolled group of vectors, each with its position in the row. If `sum` is given,
  // the row is walked in that LongSum's blocks.
  void walk_row(const std::function<void(std::vector<Piece>)>& body, LongSum* sum = nullptr) {
    const auto [runs, length] = runs_of_row();
    b_.loop("run", 0, runs, [&](const Expr& run) {
      const auto block = [&](const Expr& first, const Expr& size) {
        for_each_vector(b_, size, walk_, [&](const std::vector<Lanes>& group) {
          std::vector<Piece> pieces;
          for (const Lanes& lanes : group)
            pieces.push_back({unflatten(run * length + first + lanes.index(), row_), lanes});
          body(std::move(pieces));
        });
      };
      sum != nullptr ? sum->for_each_block(length, walk_.lanes * walk_.unroll, block) : block(0, length);
    });
  }

  Layout row_layout() const {
    Layout layout;
    for (const int64_t axis : axes_) layout.strides.push_back(task_.inputs[0].layout.strides[axis]);
    return layout;
  }

  void map(const Stage& stage, Indices indices, const Memory& result) {
    walk_row([&](std::vector<Piece> pieces) {
      for (Piece& piece : pieces) {
        for (size_t k = 0; k < axes_.size(); ++k) indices[axes_[k]] = piece.indices[k];
        piece.indices = indices;
        piece.value = vectorizer_->value(substitute(stage.body, stage.axes, indices), piece.lanes);
      }
      vectorizer_->store(result, pieces);
    });
  }

  Expr reduce(const Stage& stage, const Expr& body) {
    // A softmax's maximum may ignore NaN, which still reaches the whole row through the sum. A plain max
    // shortens the dependency chain.
    const bool skips_nan =
        stage.reduction == Reduction::max && std::holds_alternative<op::Softmax>(task_.anchor);
    const auto join = [&](const Expr& a, const Expr& b) {
      return skips_nan ? max(a, b) : combine(stage.reduction, a, b);
    };
    const Expr identity = identity_of(stage.reduction, {stage.type.dtype, walk_.lanes});
    const int64_t vectors = ceil_div(element_count(row_), walk_.lanes)->range.max;
    std::vector<Expr> accumulators(std::clamp<int64_t>(vectors, 1, walk_.unroll));
    for (Expr& accumulator : accumulators) accumulator = b_.declare(identity, "sum");
    const auto [runs, length] = runs_of_row();
    LongSum sum(b_, stage.reduction, accumulators, runs * ceil_div(length, walk_.lanes * walk_.unroll));
    const auto accumulate = [&](const std::vector<Piece>& pieces) {
      for (size_t v = 0; v < pieces.size(); ++v) {
        const Lanes& lanes = pieces[v].lanes;
        const Expr term = vectorizer_->value(substitute(body, stage.reduce_axes, pieces[v].indices), lanes);
        b_.assign(accumulators[v], join(accumulators[v], select(lanes.mask(), term, identity)));
      }
    };
    walk_row(accumulate, &sum);
    sum.finish();
    for (size_t step = 1; step < accumulators.size(); step *= 2) {
      for (size_t v = 0; v + step < accumulators.size(); v += 2 * step) {
        accumulators[v] = join(accumulators[v], accumulators[v + step]);
      }
    }
    return join_lanes(accumulators[0], join);
  }

  const Task& task_;
  int64_t tile_;
  const Target& target_;
  loop::Builder b_;
  Vectorizer* vectorizer_ = nullptr;  // For the row being emitted. It holds that row's earlier stages.
  VectorWalk walk_;
  AxisOrder axes_;
  Shape rows_;  // The input's shape, with 1 along the row.
  Shape row_;
  Kernel kernel_;
};

Space space(const Task& task, const Machine& machine) {
  const int64_t lanes = full_lanes(task, machine.target);
  Expr length = 1;
  for (const int64_t axis : row_axes(task)) length = length * task.inputs[0].type.shape[axis];
  Space space;
  add_vector_walk(space, length, {widths_of(lanes, 2), lanes}, {{1, 2, 3, 4, 6, 8}, 4});
  // Rows of this many vectors or more keep the core busy without interleaving.
  constexpr int64_t kLongRowVectors = 64;
  const int64_t rows =
      task.typical(element_count(task.inputs[0].type.shape)) / std::max<int64_t>(task.typical(length), 1);
  if (machine.target.has_float_vectors && task.typical(length) < kLongRowVectors * lanes)
    space.add(kTileLength, {at_most({1, 2, 4}, rows / 4),
                            task.kind == Kind::softmax || task.kind == Kind::layer_norm ? 4 : 1});
  return space;
}

Kernel lower_rows(const Task& task, const Machine& machine, const Schedule& schedule) {
  const VectorWalk walk{static_cast<int>(schedule[kVectorWidth]), schedule[kUnroll]};
  return RowKernel(task, machine.target, walk, schedule[kTileLength]).emit();
}

}  // namespace

AxisOrder row_axes(const Task& task) {
  if (const auto* reduce = std::get_if<op::Reduce>(&task.anchor)) return reduce->axes;
  if (const auto* softmax = std::get_if<op::Softmax>(&task.anchor)) return {softmax->axis};
  const auto* norm = std::get_if<op::LayerNorm>(&task.anchor);
  if (norm == nullptr && (task.kind != Kind::pool || !is_global_pool(task.anchor, task.inputs[0].type)))
    return {};
  const int64_t first = norm != nullptr ? norm->axis : 2;
  AxisOrder axes(task.inputs[0].type.shape.size() - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Family row_family() { return {takes, space, lower_rows}; }

}  // namespace hone
