// The algorithm is FlashAttention's. A block keeps some queries in shared memory, and each of its warps owns
// 16 of them. For each query it holds the highest score so far, the sum of exp(score - highest), and the
// values weighted by those. Both GEMMs use warp_tile.h, so they take any arithmetic that a matmul does. To
// fill is to copy into shared memory, asynchronously where the GPU can.
//
//   fill the queries, and the first keys
//   for each step along the keys:
//     wait; barrier; start to fill this step's values
//     scores = queries * keys; scale the sums down to the new highest; weights = exp(scores - highest)
//     wait; barrier; start to fill the next step's keys
//     weighted += weights * values
#include "compiler/schedules/gpu/attention.h"

#include <bit>
#include <cmath>
#include <limits>

#include "compiler/expr/rewrite.h"
#include "compiler/graph/attention.h"
#include "compiler/schedules/gpu/warp_tile.h"

namespace hone::gpu {
namespace {

// Rounds an extent up to a power of two, since a panel's counts of chunks and strips (panel.h) must be such.
int64_t padded(int64_t extent) { return static_cast<int64_t>(std::bit_ceil(std::max<uint64_t>(extent, 32))); }

int64_t group_of(const Task& task) {
  return task.output.type.shape[1]->integer / task.inputs[kKeys].type.shape[1]->integer;
}

// The grid of blocks, as [batches, key heads, blocks of rows].
Shape blocks_of(const Task& task, int64_t warps) {
  const Shape& keys = task.inputs[kKeys].type.shape;
  return {keys[0], keys[1], ceil_div(rows_of_attention(task), warps * kQueriesOfAWarp)};
}

class AttentionKernel {
 public:
  AttentionKernel(const Task& task, const Target& target, const AttentionSchedule& schedule)
      : task_(task),
        op_(std::get<op::Attention>(task.anchor)),
        schedule_(schedule),
        numbers_(numbers_of_floats(op_.arithmetic)),
        bytes_(size_of(staged_dtype(numbers_))),
        keys_(task.inputs[kKeys].type.shape[2]),
        key_size_(task.inputs[kKeys].type.shape[3]->integer),
        value_size_(task.inputs[kValues].type.shape[3]->integer),
        phase_(task, target, blocks_of_attention(task, schedule.warps), schedule.warps * loop::kWarp),
        b_(phase_.b) {}

  Kernel emit() {
    const Indices block = unflatten(phase_.grid.block(), blocks_of(task_, schedule_.warps));
    batch_ = b_.let(block[0], "batch");
    key_head_ = b_.let(block[1], "key_head");
    first_row_ = b_.let(block[2], "rows") * rows();
    const Staged queries = stage(query_factor(), rows(), padded(key_size_ * bytes_));
    const Staged keys = stage(cache_factor(kKeys), schedule_.keys, padded(key_size_ * bytes_));
    const Staged values = stage(cache_factor(kValues), padded(value_size_), schedule_.keys * bytes_);
    const Staged weights = stage({}, rows(), schedule_.keys * bytes_);

    const WarpTile weighted = tile_of(weights, values, padded(value_size_));
    for (const Totals& totals : weighted.totals) {
      if (std::ranges::count(own_, totals.row, &Row::row) == 0) own_.push_back(start_row(totals.row));
    }
    const auto [begin, end] = steps_seen();
    start_to_fill(queries, {boolean(true), 0, first_row_, 0});
    start_to_fill(keys, {begin < end, 0, begin * schedule_.keys, 0});
    b_.loop("step", begin, end, [&, &end = end](const Expr& step) {
      const Expr first_key = step * schedule_.keys;
      wait();
      start_to_fill(values, {boolean(true), 0, 0, first_key});
      const WarpTile scores = tile_of(queries, keys, schedule_.keys);
      scores.multiply({queries.start, keys.start});
      weigh(scores, first_key, weights, weighted);
      wait();
      start_to_fill(keys, {step + 1 < end, 0, first_key + schedule_.keys, 0});
      weighted.multiply({weights.start, values.start});
    });
    if (copies()) b_.await_copies(0);
    finish(weighted);
    return {{phase_.finish()}};
  }

 private:
  struct Staged {
    Factor factor;
    Panel panel;
    int64_t start = 0;  // In shared memory.
  };

  // One of the block's rows that this thread has a part of.
  struct Row {
    Expr row;
    Expr head;
    Expr query;
    Expr first;  // The keys that it sees.
    Expr end;
    Expr highest;  // The running maximum. `total` is the running sum, over this thread's keys alone.
    Expr total;
  };

  int64_t rows() const { return schedule_.warps * kQueriesOfAWarp; }
  bool copies() const { return has_async_copies(phase_.vectorizer.target()); }
  Expr head_of(const Expr& line) const { return key_head_ * group_of(task_) + line % group_of(task_); }
  Expr line_of(const Expr& row) const { return clamped(first_row_ + row, rows_of_attention(task_)); }

  Factor query_factor() const {
    const int64_t width = dividing_width(key_size_, kVectorBytes / bytes_);
    return {.lines = rows_of_attention(task_),
            .depth = key_size_,
            .read = [=, this](const Expr& valid, const Expr&, const Expr& line, const Expr& k) {
              const Expr inside = clamped(k / width, key_size_ / width) * width + k % width;
              const Expr query =
                  formula_at(op_.query, {batch_, head_of(line), line / group_of(task_), inside});
              return select(valid, query * real(op_.scale), real(0));
            }};
  }

  // K or V as a GEMM operand. K's lines are positions in the sequence, and V's are the elements of a head.
  Factor cache_factor(int64_t input) const {
    const Operand& operand = task_.inputs[input];
    const int64_t lines = input == kKeys ? 2 : 3;
    const int64_t depth = input == kKeys ? 3 : 2;
    const bool is_by_position = operand.layout.strides[2].is(1) && !operand.layout.strides[3].is(1);
    return {.input = input,
            .lines = operand.type.shape[lines],
            .depth = operand.type.shape[depth],
            .is_along_k = is_by_position == (input == kValues),
            .read = [=, this, dtype = operand.type.dtype](const Expr& valid, const Expr&, const Expr& line,
                                                          const Expr& k) {
              Indices at{batch_, key_head_, k, k};
              at[lines] = line;
              return element_if(valid, input, dtype, at, 0);
            }};
  }

  Staged stage(const Factor& factor, int64_t lines, int64_t depth_bytes) {
    const Panel panel(factor, numbers_, lines, depth_bytes);
    return {factor, panel, reserve(phase_.grid.block_bytes, panel.bytes())};
  }

  WarpTile tile_of(const Staged& left, const Staged& right, int64_t columns) {
    const Expr first = phase_.grid.thread() / loop::kWarp * kQueriesOfAWarp;
    return (needs_tensor_cores(numbers_) ? tensor_core_tiles : thread_tiles)(
        phase_, numbers_, {Side{left.panel, first, kQueriesOfAWarp}, Side{right.panel, 0, columns}});
  }

  void start_to_fill(const Staged& staged, const PanelOrigin& origin) {
    fill(phase_, staged.factor, staged.panel, origin, staged.start);
    if (copies()) b_.commit_copies();
  }

  void wait() {
    if (copies()) b_.await_copies(0);
    b_.barrier();
  }

  Expr bound(const Stage& stage, const Expr& query, const Expr& otherwise) {
    return b_.let(min(max(phase_.vectorizer.value(formula_at(stage, {batch_, query}, otherwise)), 0), keys_),
                  "key");
  }

  // The highest score stays finite, so that a step of hidden keys has weights of 0 and not NaN.
  Row start_row(const Expr& row) {
    const Expr line = b_.let(line_of(row), "line");
    const Expr query = line / group_of(task_);
    Expr highest = real(std::numeric_limits<float>::lowest());
    if (op_.sink.body.defined())
      highest = max(highest, phase_.vectorizer.value(formula_at(op_.sink, {head_of(line)})));
    return {row,
            head_of(line),
            query,
            bound(op_.first, query, 0),
            bound(op_.end, query, keys_),
            b_.declare(highest, "highest"),
            b_.declare(real(0), "total")};
  }

  // The range of steps along the keys outside which every row of the block is masked.
  std::pair<Expr, Expr> steps_seen() {
    const Expr all = ceil_div(keys_, schedule_.keys);
    if (!op_.first.body.defined() && !op_.end.body.defined()) return {0, all};
    const Expr first = b_.declare(keys_, "first");
    const Expr end = b_.declare(0, "end");
    b_.loop("row", 0, rows(), [&](const Expr& row) {
      const Expr query = line_of(row) / group_of(task_);
      b_.assign(first, min(first, bound(op_.first, query, 0)));
      b_.assign(end, max(end, bound(op_.end, query, keys_)));
    });
    const auto within = [&](const Expr& key) { return b_.let(min(max(key, 0), keys_), "key"); };
    return {within(first) / schedule_.keys, ceil_div(within(end), schedule_.keys)};
  }

  Expr score_of(const Row& row, const Totals& products, const Expr& first_key) {
    const int width = products.values->type.lanes;
    const Lanes lanes(width, first_key + products.column, width);
    Vectorizer& vectorizer = phase_.vectorizer;
    Expr score = vectorizer.value(capped(op_, b_.let(products.values)), lanes);
    if (op_.bias.body.defined()) {
      const Expr key = (keys_ % width).is(0) ? whole_vector(lanes.first / width, width, keys_).index()
                                             : clamped(lanes.index(), keys_);
      score = biased(op_, score,
                     vectorizer.value(formula_at(op_.bias, {batch_, row.head, row.query, key}), lanes));
    }
    const Expr is_seen = vectorizer.value(lanes.index() >= row.first && lanes.index() < row.end, lanes);
    return b_.let(select(is_seen, score, real(-HUGE_VAL)));
  }

  Expr power(const Expr& score, const Expr& highest) {
    const int width = score->type.lanes;
    return b_.let(
        phase_.vectorizer.value(apply(Op::exp, {b_.let(min(score - highest, 0))}), {width, 0, width}));
  }

  // The online softmax: turns a step's Q x K^T into weights in shared memory, and rescales the earlier
  // accumulators to the new maximum.
  void weigh(const WarpTile& products, const Expr& first_key, const Staged& weights,
             const WarpTile& weighted) {
    std::vector<Expr> scaled(weighted.totals.size());
    for (const Row& row : own_) {
      std::vector<std::pair<Expr, Expr>> scores;  // Each with its column.
      Expr highest = row.highest;
      for (const Totals& totals : products.totals) {
        if (totals.row != row.row) continue;
        scores.emplace_back(score_of(row, totals, first_key), totals.column);
        for (int lane = 0; lane < totals.values->type.lanes; ++lane)
          highest = b_.let(max(highest, slice_lanes(scores.back().first, lane, 1)));
      }
      highest = join_threads(b_, Reduction::max, highest, products.row_lanes);
      const Expr decay = power(row.highest, highest);
      b_.assign(row.highest, highest);
      b_.assign(row.total, row.total * decay);
      for (const auto& [score, column] : scores) {
        const Expr weight = power(score, highest);
        b_.store(weights.panel.at(weights.start, row.row, column * bytes_),
                 cast(weights.panel.dtype, weight));
        b_.assign(row.total,
                  row.total + join_lanes(weight, [](const Expr& a, const Expr& b) { return a + b; }));
      }
      for (size_t k = 0; k < scaled.size(); ++k) {
        if (weighted.totals[k].row == row.row) scaled[k] = weighted.totals[k].values * decay;
      }
    }
    weighted.assign(b_, scaled);
  }

  // Stores the result through the definition's last stage, which divides by the softmax's sum and applies any
  // epilogue.
  void finish(const WarpTile& weighted) {
    Vectorizer& vectorizer = phase_.vectorizer;
    const Stage& result = task_.definition.result();
    const auto first_stage = std::ssize(task_.inputs);
    for (const Row& row : own_) {
      vectorizer.hold(first_stage + kStageOfPeaks, row.highest);
      vectorizer.hold(first_stage + kStageOfTotals,
                      join_threads(b_, Reduction::sum, row.total, weighted.row_lanes));
      for (const Totals& totals : weighted.totals) {
        if (totals.row != row.row || totals.column->range.min >= value_size_) continue;
        const int width = dividing_width(value_size_, totals.values->type.lanes);
        for (int first = 0; first < totals.values->type.lanes; first += width) {
          Lanes lanes = whole_vector((totals.column + first) / width, width, value_size_);
          lanes.live = lanes.live && first_row_ + row.row < rows_of_attention(task_);
          const Indices at{batch_, row.head, row.query, lanes.index()};
          vectorizer.hold(first_stage + kStageOfWeighted, slice_lanes(totals.values, first, width));
          vectorizer.store(vectorizer.output(), at,
                           vectorizer.value(substitute(result.body, result.axes, at), lanes), lanes);
        }
      }
    }
  }

  const Task& task_;
  const op::Attention& op_;
  AttentionSchedule schedule_;
  Numbers numbers_;
  int64_t bytes_;  // Of an element in shared memory.
  Expr keys_;
  int64_t key_size_;
  int64_t value_size_;
  Phase phase_;
  loop::Builder& b_;
  Expr batch_;
  Expr key_head_;
  Expr first_row_;
  std::vector<Row> own_;
};

}  // namespace

Expr rows_of_attention(const Task& task) { return task.output.type.shape[2] * group_of(task); }

Expr blocks_of_attention(const Task& task, int64_t warps) { return element_count(blocks_of(task, warps)); }

Kernel lower_attention(const Task& task, const Target& target, const AttentionSchedule& schedule) {
  return AttentionKernel(task, target, schedule).emit();
}

}  // namespace hone::gpu
