// Attention for a prompt. Each lane has a query of its own, so the softmax needs no work across lanes, and
// the keys and the values are read where they lie, an element at a time:
//
//   scores[key, query]   = sum over k of keys[key, k] * queries[k, query]
//   results[k, query]   += sum over key of values[key, k] * weights[key, query]
//
// Only the queries and the results are transposed, once for each tile of queries.
#include <cmath>

#include "compiler/schedules/attention/attention_kernel.h"
#include "compiler/schedules/gemm/tiling.h"
#include "compiler/schedules/vector/transpose.h"

namespace hone {
namespace {

// A bias at or below this masks a key: its softmax weight is exactly 0 once the query has a score above a
// tenth of this. A block of keys that is masked for all the tile's queries is skipped.
constexpr double kMasked = -1e30;

class AcrossQueries : AttentionKernel {
 public:
  using AttentionKernel::AttentionKernel;

  Kernel emit() {
    add_phase([&] {
      const Shape items{batches, heads, ceil_div(queries, width_)};
      b.share("tile", element_count(items), [&](const Expr& item) {
        const Indices own = indices_of(item, items);
        batch_ = own[0];
        head_ = own[1];
        first_query_ = own[2] * width_;
        emit_tile();
      });
    });
    return std::move(kernel);
  }

 private:
  void for_each_vector(const std::function<void(int64_t vector)>& body) const {
    for (int64_t vector = 0; vector < vectors_; ++vector) body(vector);
  }
  Expr place_of(const Expr& row, int64_t vector) const { return row * width_ + vector * lanes; }

  // The last tile repeats the last query.
  Expr query_at(const Expr& place) const { return min(first_query_ + place, queries - 1); }

  void emit_tile() {
    const auto [first, end] = prepare_queries();
    const auto [highest, total] = start_of(head_);
    for_each_vector([&](int64_t vector) {
      b.store(at(highest_, vector * lanes), highest);
      b.store(at(totals_, vector * lanes), total);
    });
    b.loop("k", 0, value_size * vectors_,
           [&](const Expr& k) { b.store(at(results_, k * lanes), real(0, instruction.accumulator)); });
    b.loop("block", 0, ceil_div(end - first, schedule.k_block), [&](const Expr& block) {
      first_key_ = b.let(min(first + block * schedule.k_block, keys - 1), "first_key");
      count_ = b.let(max(min(end - first_key_, schedule.k_block), 1), "count");
      b.when(op.bias.body.defined() ? store_biases() : boolean(true), [&] {
        multiply_keys();
        weigh_scores();
        multiply_values();
      });
    });
    finish();
  }

  // Scales and transposes the tile's queries. Returns the range of keys that any of them attends to.
  std::pair<Expr, Expr> prepare_queries() {
    const Expr first = b.declare(keys, "first");
    const Expr end = b.declare(0, "end");
    b.loop("query", 0, width_, [&](const Expr& place) {
      const Expr query = b.let(query_at(place), "query");
      store_query(at(rows_, place * row_length_), batch_, head_, query);
      const auto [own_first, own_end] = keys_seen_by(batch_, query);
      b.store(at(bounds_, place), cast(DType::int32, own_first));
      b.store(at(bounds_, width_ + place), cast(DType::int32, own_end));
      b.assign(first, min(first, own_first));
      b.assign(end, max(end, own_end));
    });
    for_each_vector([&](int64_t vector) {
      transpose_rows(b, {rows_, row_length_, false}, {queries_, width_}, {lanes, vector * lanes, lanes},
                     key_size);
    });
    const auto within = [&](const Expr& key) { return b.let(min(max(key, 0), keys->range.max)); };
    const Expr own_first = within(first);
    return {own_first, within(end)};
  }

  // Computes the biases for a block of keys. Returns whether any of the keys can have a non-zero weight.
  Expr store_biases() {
    Expr matters = integer(0, {DType::int32, lanes});
    for_each_vector([&](int64_t vector) {
      const Expr first = b.let(query_at(vector * lanes));
      const Lanes own(lanes, first, max(queries - first, 1));
      const Expr top = b.declare(real(-HUGE_VAL, instruction.accumulator), "top");
      b.loop("key", 0, count_, [&](const Expr& key) {
        const Expr bias = b.let(
            vectorizer->value(formula_at(op.bias, {batch_, head_, own.index(), first_key_ + key}), own));
        b.store(at(biases_, place_of(key, vector)), bias);
        b.assign(top, max_or_nan(top, bias));
      });
      const Expr is_hidden =
          top <= real(-HUGE_VAL) ||
          (top <= real(kMasked) && vector_at(highest_, vector * lanes) > real(kMasked / 10));
      const Expr is_own = own.mask() && first_query_ + vector * lanes < queries;
      matters = b.let(select(is_own && !is_hidden, integer(1, matters->type), matters));
    });
    return join_lanes(matters, std::plus<Expr>()) > 0;
  }

  Expr cached(int64_t input, const Expr& start, const Expr& bytes) const {
    return cast(DType::float32, load({task.inputs[input].type.dtype}, offset(start, bytes, 1), true));
  }

  // scores = K x Q^T for a block of keys. A last, partial register tile repeats the last key.
  void multiply_keys() {
    const int64_t height = schedule.tile.rows;
    b.loop("keys", 0, ceil_div(count_, height), [&](const Expr& number) {
      std::vector<Expr> rows;
      for (int64_t row = 0; row < height; ++row)
        rows.push_back(b.let(
            address_of(kKeys, batch_, head_ / group, first_key_ + min(number * height + row, count_ - 1)),
            "key"));
      RegisterTile tile(b, instruction, height, vectors_);
      tile.multiply(
          {key_size, schedule.unroll,
           [&](int64_t row, const Expr& k) { return cached(kKeys, rows[row], k * stride_of(kKeys, 3)); },
           [&](int64_t vector, const Expr& k) { return vector_at(queries_, place_of(k, vector)); }});
      tile.store(at(scores_, place_of(number * height, 0)), width_);
    });
  }

  Expr score_of(const Expr& key, int64_t vector) {
    Expr score = computed(capped(op, b.let(vector_at(scores_, place_of(key, vector)))));
    if (op.bias.body.defined()) score = biased(op, score, vector_at(biases_, place_of(key, vector)));
    const Expr own = cast(DType::int32, first_key_ + key);
    const auto bound = [&](int64_t row) {
      return load({DType::int32, lanes}, at(bounds_, place_of(row, vector)), false);
    };
    if (op.first.body.defined()) score = select(bound(0) <= own, score, real(-HUGE_VAL));
    return op.end.body.defined() ? select(own < bound(1), score, real(-HUGE_VAL)) : score;
  }

  // One step of the online softmax: replaces each score with exp(score - highest), and computes the factors
  // that rescale the earlier blocks' results to the new highest score.
  void weigh_scores() {
    std::vector<Expr> highest;
    std::vector<Expr> totals;
    for_each_vector([&](int64_t vector) {
      highest.push_back(b.declare(vector_at(highest_, vector * lanes), "highest"));
    });
    b.loop("key", 0, count_, [&](const Expr& key) {
      for_each_vector([&](int64_t vector) {
        const Expr score = b.let(score_of(key, vector), "score");
        b.store(at(scores_, place_of(key, vector)), score);
        b.assign(highest[vector], max(highest[vector], score));
      });
    });
    for_each_vector([&](int64_t vector) {
      b.store(at(factors_, vector * lanes),
              power(b.let(vector_at(highest_, vector * lanes)), highest[vector]));
      b.store(at(highest_, vector * lanes), highest[vector]);
      totals.push_back(b.declare(real(0, instruction.accumulator), "total"));
    });
    b.loop("key", 0, count_, [&](const Expr& key) {
      std::vector<Expr> weights;
      for_each_vector([&](int64_t vector) {
        weights.push_back(power(b.let(vector_at(scores_, place_of(key, vector))), highest[vector]));
      });
      weights = b.let_together(weights);
      for_each_vector([&](int64_t vector) {
        b.store(at(scores_, place_of(key, vector)), weights[vector]);
        b.assign(totals[vector], totals[vector] + weights[vector]);
      });
    });
    for_each_vector([&](int64_t vector) {
      const Expr place = vector * lanes;
      b.store(at(totals_, place), fma(vector_at(totals_, place), vector_at(factors_, place), totals[vector]));
    });
  }

  // results = results * factor + V^T x weights. Each block's accumulators start at zero, so that the rounding
  // error grows with the number of blocks and not of keys.
  void multiply_values() {
    const RowTiling tiling(value_size, schedule.tile.rows);
    b.loop("elements", 0, tiling.tiles(), [&](const Expr& number) {
      tiling.dispatch(b, number, [&](int64_t height, const RowTiling::RowAt& row_at) {
        const Expr corner = b.let(offset(address_of(kValues, batch_, head_ / group, first_key_),
                                         row_at(0) * stride_of(kValues, 3), 1),
                                  "value");
        RegisterTile tile(b, instruction, height, vectors_);
        tile.multiply(
            {count_, schedule.unroll,
             [&](int64_t row, const Expr& key) {
               return cached(kValues, corner, key * stride_of(kValues, 2) + row * stride_of(kValues, 3));
             },
             [&](int64_t vector, const Expr& key) { return vector_at(scores_, place_of(key, vector)); }});
        tile.update_stored(at(results_, place_of(row_at(0), 0)), width_,
                           [&](int64_t row, int64_t vector, const Expr& old) {
                             return fma(old, vector_at(factors_, vector * lanes), tile.at(row, vector));
                           });
      });
    });
  }

  void finish() {
    b.loop("elements", 0, std::ssize(vectors_of(value_size)), [&](const Expr& vector) {
      transpose_rows(b, {results_, width_, false}, {rows_, row_length_}, {lanes, vector * lanes, lanes},
                     width_);
    });
    b.loop("query", 0, min(queries - first_query_, width_), [&](const Expr& place) {
      const Expr total = b.let(load({DType::float32}, at(totals_, place), false), "total");
      for (const Lanes& own : vectors_of(value_size)) {
        vectorizer->store(vectorizer->output(), {batch_, head_, first_query_ + place, own.index()},
                          normalized(op, vector_at(rows_, place * row_length_ + own.first), total), own);
      }
    });
  }

  const int64_t width_ = schedule.tile.columns;
  const int64_t vectors_ = width_ / lanes;
  const int64_t row_length_ = in_whole_vectors(std::max(key_size, value_size));

  const Expr rows_ =
      local(width_ * row_length_);  // [query, k]. In the rest of the scratch, the query comes last.
  const Expr queries_ = local(key_size * width_);
  const Expr bounds_ = local(2 * width_);  // The first key and the end, as int32.
  const Expr scores_ = local((schedule.k_block + schedule.tile.rows) * width_);
  const Expr biases_ = local(op.bias.body.defined() ? schedule.k_block * width_ : 0);
  const Expr results_ = local(in_whole_vectors(value_size) * width_);
  const Expr highest_ = local(width_);
  const Expr totals_ = local(width_);
  const Expr factors_ = local(width_);

  Expr batch_;
  Expr head_;
  Expr first_query_;
  Expr first_key_;
  Expr count_;  // Of the block's keys.
};

}  // namespace

Kernel lower_across_queries(const Task& task, const Target& target, const AttentionSchedule& schedule) {
  return AcrossQueries(task, target, schedule).emit();
}

}  // namespace hone
