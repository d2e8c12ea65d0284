// Inside this folder: what the two kernels of attention share.
//
// Both use FlashAttention's online softmax. They take the keys in blocks, and keep three things for each
// query: the highest score so far, the sum of exp(score - highest), and the values weighted by those. A block
// with a higher score scales the last two down. So no row of scores is ever whole in memory, and keys that no
// query sees are never read.
#pragma once

#include <optional>

#include "compiler/graph/attention.h"
#include "compiler/schedules/family.h"
#include "compiler/schedules/gemm/microkernel.h"
#include "compiler/schedules/vector/vectorizer.h"

namespace hone {

struct AttentionSchedule {
  TileShape tile;
  int64_t k_block = 0;  // Keys.
  int64_t unroll = 1;
  int64_t slices = 1;  // The keys are split into this many slices, one for each thread.
  bool prefetch = false;
};

// A vector holds one element of several queries. A tile's rows are keys, and then elements of the values.
Kernel lower_across_queries(const Task& task, const Target& target, const AttentionSchedule& schedule);

// A vector holds several elements of one query, and a tile's rows are the heads that share their keys.
Kernel lower_along_heads(const Task& task, const Target& target, const AttentionSchedule& schedule);

struct AttentionKernel {
  AttentionKernel(const Task& of_task, const Target& on_target, const AttentionSchedule& by_schedule);

  void add_phase(const loop::Builder::Block& body);

  // `local` reserves per-thread scratch, and `at` gives the address of a float in it.
  Expr local(const Expr& floats);
  static Expr at(const Expr& scratch, const Expr& position) {
    return offset(scratch, position, size_of(DType::float32));
  }
  Expr vector_at(const Expr& scratch, const Expr& position) const {
    return load(instruction.accumulator, at(scratch, position), false);
  }

  // A work item's indices in `shape`, clamped so that the simplifier knows their ranges.
  Indices indices_of(const Expr& item, const Shape& shape);

  // The vectors that cover `length` elements. The last may have idle lanes.
  std::vector<Lanes> vectors_of(int64_t length) const;
  int64_t in_whole_vectors(int64_t length) const { return std::ssize(vectors_of(length)) * lanes; }

  // Writes a scaled query, with zeros up to a whole vector.
  void store_query(const Expr& to, const Expr& batch, const Expr& head, const Expr& query);

  // The first key that a query sees, and the one after its last.
  std::pair<Expr, Expr> keys_seen_by(const Expr& batch, const Expr& query);

  // The initial highest score and softmax denominator for a head's queries, with its attention sink if any.
  std::pair<Expr, Expr> start_of(const Expr& head, const Expr& has_sink = boolean(true));

  // An address in the keys or the values, as `input` says.
  Expr address_of(int64_t input, const Expr& batch, const Expr& key_head, const Expr& key) const;
  Expr stride_of(int64_t input, int64_t axis) const {
    return task.inputs[input].layout.strides[axis] * size_of(task.inputs[input].type.dtype);
  }

  // Lowers a formula whose variables already hold vectors.
  Expr computed(const Expr& formula) { return b.let(vectorizer->value(formula, {lanes, 0, lanes})); }
  Expr power(const Expr& score, const Expr& highest) {
    return vectorizer->value(apply(Op::exp, {min(score - highest, 0)}), {lanes, 0, lanes});
  }

  const Task& task;
  const Target& target;
  const AttentionSchedule schedule;
  const op::Attention& op;
  const int lanes;
  const Instruction instruction;
  const Expr batches;
  const int64_t heads;
  const int64_t group;  // How many query heads share one key head.
  const Expr queries;
  const Expr keys;
  const int64_t key_size;
  const int64_t value_size;
  Kernel kernel;
  loop::Builder b;
  std::optional<Vectorizer> vectorizer;
};

}  // namespace hone
