// Softmax, norms and reductions on a GPU. Each thread reduces its share of a row into an accumulator. The
// row's threads then combine those by warp shuffles, and through shared memory if they span several warps. A
// stage as long as the row is not stored, but recomputed wherever it is read.
//
// A few long rows would leave most of the GPU idle, so several blocks may share each. Every reduction then
// has a launch that leaves one partial result for each block in scratch, and later launches combine those.
// For example, a softmax with 4 blocks to a row takes three launches:
//
//   1. each block stores the maximum of its quarter of the row
//   2. each block combines the 4 maxima, and stores its quarter's sum of exponentials
//   3. each block combines the 4 maxima and the 4 sums, and writes its quarter of the result
#include <algorithm>
#include <bit>
#include <utility>

#include "compiler/expr/rewrite.h"
#include "compiler/schedules/gpu/elements.h"
#include "compiler/schedules/gpu/families.h"
#include "compiler/schedules/vector/long_sum.h"

namespace hone::gpu {
namespace {

using loop::kWarp;

constexpr int64_t kLeastThreads = 128;  // Of a block.
constexpr int64_t kMostThreads = 1024;
constexpr int64_t kSlotBytes = 8;
// Up to this many elements for each thread, loops are fully unrolled, so that the elements can stay in
// registers from stage to stage.
constexpr int64_t kMostHeld = 32;

struct Rows {
  AxisOrder axes;
  Shape row;
  Shape rows;  // The input's shape, with 1 along the row.

  explicit Rows(const Task& task)
      : axes(row_axes(task)), rows(axes.empty() ? Shape() : task.inputs[0].type.shape) {
    for (const int64_t axis : axes) row.push_back(std::exchange(rows[axis], 1));
  }
};

struct RowSchedule {
  int64_t threads = 1;  // Of a row in one block.
  int width = 1;
  int64_t blocks = 1;  // Of a row.
};

// Emits one launch. `partials` maps each reduction's tensor to the scratch for its blocks' partial results.
class RowPhase {
 public:
  RowPhase(const Task& task, const Target& target, const RowSchedule& schedule, const Placed& partials)
      : task_(task),
        shape_(task),
        row_threads_(schedule.threads),
        width_(schedule.width),
        blocks_(schedule.blocks),
        partials_(partials),
        phase_(task, target, ceil_div(element_count(shape_.rows) * blocks_, rows_in_a_block()),
               rows_in_a_block() * row_threads_),
        b_(phase_.b) {}

  // With `halts_at`, the launch stops at that reduction, and stores its partial results.
  loop::Function emit(const Stage* halts_at = nullptr) {
    const Expr part = phase_.grid.block() * rows_in_a_block() + phase_.grid.thread() / row_threads_;
    is_real_ = part / blocks_ < element_count(shape_.rows);
    block_ = part % blocks_;
    number_ = clamped(part / blocks_, element_count(shape_.rows));
    row_ = unflatten(number_, shape_.rows);
    auto tensor = std::ssize(task_.inputs);
    for (const Stage& stage : task_.definition.stages) {
      if (&stage == halts_at) {
        phase_.vectorizer.store(partials_.at(tensor), {number_, block_},
                                b_.let(reduce(stage, body_at(stage, row_))), first_thread());
        break;
      }
      emit_stage(stage, tensor++);
    }
    return phase_.finish();
  }

 private:
  int64_t rows_in_a_block() const { return std::max<int64_t>(kLeastThreads / row_threads_, 1); }
  Lanes first_thread() const {
    Lanes first;
    first.live = is_real_ && equal(place_in_row(), 0);
    return first;
  }
  Expr place_in_row() const { return phase_.grid.thread() % row_threads_; }

  Expr body_at(const Stage& stage, const Indices& indices) const {
    return rewrite(substitute(stage.body, stage.axes, indices), [&](const Expr& node) {
      if (node->op != Op::element || node->integer < std::ssize(task_.inputs)) return node;
      const Stage& read = task_.definition.stages[node->integer - std::ssize(task_.inputs)];
      return read.type.shape == shape_.rows ? node : body_at(read, indices_of(node));
    });
  }

  void emit_stage(const Stage& stage, int64_t tensor) {
    Vectorizer& vectorizer = phase_.vectorizer;
    const bool is_last = &stage == &task_.definition.result();
    if (stage.type.shape != shape_.rows) {
      if (is_last)
        walk_row(0, steps_of_thread(), [&](const Indices& r, const Lanes& lanes) { store(stage, r, lanes); });
      return;
    }
    const Expr body = body_at(stage, row_);
    const Expr value = b_.let(stage.reduction == Reduction::none ? vectorizer.value(body)
                              : blocks_ > 1                      ? join_blocks(stage, partials_.at(tensor))
                                                                 : reduce(stage, body));
    vectorizer.hold(tensor, value);
    Lanes first = first_thread();
    first.live = first.live && equal(block_, 0);
    if (is_last) vectorizer.store(vectorizer.output(), row_, value, first);
  }

  Expr join_blocks(const Stage& stage, const Memory& partials) {
    const int64_t lanes = std::min(blocks_, kWarp);
    Expr total;
    for (int64_t first = 0; first < blocks_; first += lanes) {
      const Expr position = position_of(partials.layout, {number_, first + phase_.grid.thread() % lanes});
      const Expr own =
          load({stage.type.dtype}, offset(partials.address, position, size_of(stage.type.dtype)), true);
      total = total.defined() ? combine(stage.reduction, total, own) : own;
    }
    return join_threads(b_, stage.reduction, total, lanes);
  }

  void store(const Stage& stage, const Indices& r, Lanes lanes) {
    Indices indices = row_;
    for (size_t k = 0; k < r.size(); ++k) indices[shape_.axes[k]] = r[k];
    lanes.live = lanes.live && is_real_;
    Vectorizer& vectorizer = phase_.vectorizer;
    vectorizer.store(vectorizer.output(), indices, vectorizer.value(body_at(stage, indices), lanes), lanes);
  }

  Expr steps_of_thread() const {
    return ceil_div(element_count(shape_.row) / width_, row_threads_ * blocks_);
  }

  // Calls `body` for `steps` of this thread's vectors along the row, starting at `first`.
  void walk_row(const Expr& first, const Expr& steps,
                const std::function<void(const Indices&, const Lanes&)>& body) {
    const bool is_held = steps.as_integer() && steps->integer * width_ <= kMostHeld;
    b_.unrolled("step", steps, is_held ? steps->integer : 2, [&](const Expr& step, int64_t) {
      const Lanes lanes =
          whole_vector((block_ * steps_of_thread() + first + step) * row_threads_ + place_in_row(), width_,
                       element_count(shape_.row));
      body(unflatten(lanes.index(), shape_.row), lanes);
    });
  }

  Expr reduce(const Stage& stage, const Expr& body) {
    const Reduction reduction = stage.reduction;
    const Expr identity = identity_of(reduction, {stage.type.dtype, width_});
    Expr total = b_.declare(identity, "total");
    LongSum sum(b_, reduction, {total}, steps_of_thread());
    sum.for_each_block(steps_of_thread(), 1, [&](const Expr& first, const Expr& steps) {
      walk_row(first, steps, [&](const Indices& r, const Lanes& lanes) {
        const Expr term = phase_.vectorizer.value(substitute(body, stage.reduce_axes, r), lanes);
        b_.assign(total, combine(reduction, total, select(lanes.live, term, identity)));
      });
    });
    sum.finish();
    for (int half = width_ / 2; half > 0; half /= 2)
      total = combine(reduction, slice_lanes(total, 0, half), slice_lanes(total, half, half));
    total = join_threads(b_, reduction, total, std::min(row_threads_, kWarp));
    const int64_t warps = row_threads_ / kWarp;
    if (warps <= 1) return total;

    const Expr thread = phase_.grid.thread();
    const Expr slots =
        offset(loop::local_parameter(), reserve(phase_.grid.block_bytes, kWarp * kSlotBytes), 1);
    const int64_t bytes = size_of(stage.type.dtype);
    b_.store(offset(slots, thread / kWarp, bytes), total, equal(thread % kWarp, 0));
    b_.barrier();
    return join_threads(
        b_, reduction,
        load(total->type, offset(slots, thread / row_threads_ * warps + thread % warps, bytes), false),
        warps);
  }

  const Task& task_;
  Rows shape_;
  int64_t row_threads_;
  int width_;
  int64_t blocks_;
  const Placed& partials_;
  Phase phase_;
  loop::Builder& b_;
  Expr number_;  // Of the row.
  Indices row_;
  Expr block_;  // Among the row's.
  Expr is_real_;
};

bool is_contiguous(const Task& task) { return task.inputs[0].layout.strides[row_axes(task).back()].is(1); }

// Strided rows are faster with one thread each, unless they are few, so this family leaves them.
bool takes(const Task& task) {
  const Rows shape(task);
  if (shape.axes.empty() || size_of(task.definition.stages[0].type.dtype) < 4) return false;
  const Range length = element_count(shape.row)->range;
  const int64_t rows = element_count(shape.rows)->range.max;
  return length.min > 0 && length.max > 1 && rows > 0 && (is_contiguous(task) || length.max >= rows);
}

Space space(const Task& task, const Machine& machine) {
  constexpr int64_t kRowsToFillAMultiprocessor = 16;
  const Rows shape(task);
  std::vector<int64_t> counts{1};
  while (counts.back() < std::min(element_count(shape.row)->range.max, kMostThreads))
    counts.push_back(2 * counts.back());
  const std::vector<int64_t> widths = vector_widths(task, is_contiguous(task) ? shape.row.back() : 1);
  const bool are_few = task.typical(element_count(shape.rows)) < machine.threads * kRowsToFillAMultiprocessor;
  Space space;
  space.add(kVectorWidth, {widths, nearest(widths, 4)});
  space.add(kRowThreads, given(kVectorWidth), [&](int64_t width) {
    const auto vectors = static_cast<uint64_t>(task.typical(element_count(shape.row)) / width);
    const auto threads = static_cast<int64_t>(std::bit_ceil(vectors / (are_few ? 2 : 4)));
    // A block of 1024 leaves a thread too few registers for a long epilogue.
    return Counts{counts, std::clamp<int64_t>(threads, 8, kMostThreads / 2)};
  });
  space.add(kRowBlocks, given(kRowThreads), [&](int64_t threads) {
    constexpr int64_t kLeastOfABlock = 1024;  // Elements.
    constexpr int64_t kToRepayALaunch = 16384;
    constexpr int64_t kMostBlocks = 1 << 16;
    const Expr length = element_count(shape.row);
    const Expr rows = element_count(shape.rows);
    Counts blocks{{1}, 1};
    for (const int64_t count : {4, 16, 64, 256}) {
      if (threads < kWarp || count * kLeastOfABlock > length->range.max ||
          rows->range.max > kMostBlocks / count)
        break;
      blocks.values.push_back(count);
      if (count * kToRepayALaunch <= task.typical(length) &&
          count * task.typical(rows) <= int64_t{4} * machine.threads)
        blocks.likeliest = count;
    }
    return blocks.values.size() > 1 ? blocks : Counts();
  });
  return space;
}

Kernel lower_rows(const Task& task, const Machine& machine, const Schedule& schedule) {
  const RowSchedule typed{schedule[kRowThreads], static_cast<int>(schedule[kVectorWidth]),
                          schedule[kRowBlocks]};
  const Shape totals{element_count(Rows(task).rows), typed.blocks};
  Kernel kernel;
  Placed partials;
  auto tensor = std::ssize(task.inputs);
  for (const Stage& stage : task.definition.stages) {
    if (typed.blocks > 1 && stage.reduction != Reduction::none) {
      partials[tensor] = add_scratch(kernel, {stage.type.dtype, totals}, dense_layout(totals));
      kernel.phases.push_back(RowPhase(task, machine.target, typed, partials).emit(&stage));
    }
    ++tensor;
  }
  kernel.phases.push_back(RowPhase(task, machine.target, typed, partials).emit());
  return kernel;
}

}  // namespace

Family row_family() { return {takes, space, lower_rows}; }

}  // namespace hone::gpu
