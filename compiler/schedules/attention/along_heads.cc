// Attention for a few tokens (decoding), which is bound by reading the KV cache. The query heads that share a
// key head are a register tile's rows, so each key and each value is read once. Vectors run along the head's
// elements, so a dot product ends as a vector of partial sums. With 8 lanes, those of 8 keys are reduced
// together into one vector of 8 scores.
//
// A model may have fewer key heads than there are threads. So the threads can each take a slice of the keys,
// and a second phase merges their softmax states, as in Flash-Decoding.
#include <cmath>

#include "compiler/schedules/attention/attention_kernel.h"
#include "compiler/schedules/gemm/tiling.h"

namespace hone {
namespace {

// More queries than this give the threads enough to share without slices, whose scratch would grow with them.
constexpr int64_t kMostSlicedQueries = 16;

// A horizontal add. Each group of `stretch` lanes gets the sums of adjacent pairs from that group of `a`, and
// then of `b`, where an item is `unit` lanes. With unit 1 and stretch 4: a0+a1, a2+a3, b0+b1, b2+b3.
Expr add_neighbours(const Expr& a, const Expr& b, int unit, int stretch) {
  const int lanes = a->type.lanes;
  std::vector<int64_t> even;
  std::vector<int64_t> odd;
  for (int lane = 0; lane < lanes; ++lane) {
    const int source = lane % stretch / unit * 2 * unit + lane % unit;
    even.push_back(lane / stretch * stretch + source % stretch + source / stretch * lanes);
    odd.push_back(even.back() + unit);
  }
  return shuffle(a, b, even) + shuffle(a, b, odd);
}

// Lane k is the sum of vector k. The first two rounds stay within 128 bits, where shuffles are quickest.
Expr sum_each(std::vector<Expr> vectors) {
  constexpr int kQuad = 4;
  const int lanes = vectors[0]->type.lanes;
  for (int round = 0; vectors.size() > 1; ++round) {
    for (size_t k = 0; k < vectors.size() / 2; ++k)
      vectors[k] = add_neighbours(vectors[2 * k], vectors[2 * k + 1], round < 2 ? 1 : kQuad,
                                  round < 2 ? kQuad : lanes);
    vectors.resize(vectors.size() / 2);
  }
  return vectors[0];
}

class AlongHeads : AttentionKernel {
 public:
  using AttentionKernel::AttentionKernel;

  Kernel emit() {
    const int64_t sliced = std::min(queries->range.max, kMostSlicedQueries);
    const Expr is_sliced = schedule.slices > 1 ? queries <= sliced : boolean(false);
    const Expr floats = schedule.slices > 1 ? batches * heads * sliced * schedule.slices * state_length_ : 0;
    const Expr shared =
        offset(loop::shared_parameter(), reserve(kernel.shared_bytes, floats * size_of(DType::float32)), 1);
    const Shape items{batches, queries, heads / group};
    const auto states_of = [&](const Expr& slice) {
      return at(shared, (flatten({batch_, query_, key_head_}, items) * schedule.slices + slice) * group *
                            state_length_);
    };
    add_phase([&] {
      const Expr slices = b.let(select(is_sliced, schedule.slices, 1), "slices");
      b.share("item", slices * element_count(items), [&](const Expr& item) {
        const Indices own = indices_of(item, {slices, element_count(items)});
        enter(own[1], items);
        states_ = b.let(select(is_sliced, states_of(own[0]), own_states_), "states");
        attend(own[0], slices);
        b.when(!is_sliced, [&] { finish(1); });
      });
    });
    if (schedule.slices == 1) return std::move(kernel);
    add_phase([&] {
      b.share("item", select(is_sliced, element_count(items), 0), [&](const Expr& item) {
        enter(item, items);
        states_ = b.let(states_of(0), "states");
        finish(schedule.slices);
      });
    });
    return std::move(kernel);
  }

 private:
  // A head's softmax state is a row of whole vectors: the highest score in every lane, the softmax
  // denominator as a partial sum in each lane, and then the weighted sum of the values.
  Expr state_of(const Expr& head, const Expr& slice = 0) const {
    return at(states_, (slice * group + head) * state_length_);
  }
  int64_t total_place() const { return lanes; }
  int64_t results_place() const { return int64_t{2} * lanes; }

  void enter(const Expr& item, const Shape& items) {
    const Indices own = indices_of(item, items);
    batch_ = own[0];
    query_ = own[1];
    key_head_ = own[2];
  }

  void attend(const Expr& slice, const Expr& slices) {
    b.loop("head", 0, group, [&](const Expr& head) {
      store_query(at(queries_, head * in_whole_vectors(key_size)), batch_, key_head_ * group + head, query_);
      const auto [highest, total] = start_of(key_head_ * group + head, equal(slice, 0));
      b.store(state_of(head), highest);
      b.store(at(state_of(head), total_place()), total / lanes);
      for (const Lanes& own : vectors_of(value_size))
        b.store(at(state_of(head), results_place() + own.first), real(0, instruction.accumulator));
    });
    const auto [first_seen, end_seen] = keys_seen_by(batch_, query_);
    const auto bound = [&](const Expr& number) {
      return b.let(min(max(first_seen + (end_seen - first_seen) * number / slices, 0), keys->range.max),
                   "key");
    };
    const Expr first = bound(slice);
    const Expr end = bound(slice + 1);
    b.loop("block", 0, ceil_div(end - first, schedule.k_block), [&](const Expr& block) {
      first_key_ = b.let(min(first + block * schedule.k_block, keys - 1), "first_key");
      count_ = b.let(max(min(end - first_key_, schedule.k_block), 1), "count");
      b.loop("heads", 0, tiling_.tiles(), [&](const Expr& number) {
        tiling_.dispatch(b, number, [&](int64_t height, const RowTiling::RowAt& row_at) {
          multiply_keys(row_at(0), height);
          b.loop("head", 0, height, [&](const Expr& row) { weigh_scores(row_at(0) + row, row); });
          multiply_values(row_at(0), height);
        });
      });
    });
  }

  Expr cached(int64_t input, const Expr& key, const Lanes& own) {
    return vectorizer->value(cast(DType::float32, element(input, task.inputs[input].type.dtype,
                                                          {batch_, key_head_, key, own.index()})),
                             own);
  }

  // Prefetches part `pass` of `passes` of a block of keys or values that starts at position `key`. It does
  // nothing unless consecutive positions are contiguous in the cache.
  Lookahead fetching(int64_t input, const Expr& key, int64_t pass, int64_t passes) {
    const Operand& operand = task.inputs[input];
    if (!schedule.prefetch || operand.layout.strides[2] != operand.type.shape[3]) return {};
    const int64_t bytes = ceil_div(stride_of(input, 2), passes)->integer;
    return bytes_from(
        b.let(offset(address_of(input, batch_, key_head_, key), count_ * pass * bytes, 1), "next"), bytes);
  }

  // Q x K^T for a block of keys, as vectors of partial sums, while the block's values are prefetched. A last,
  // partial register tile repeats the last key.
  void multiply_keys(const Expr& first_head, int64_t height) {
    const std::vector<Lanes> vectors = vectors_of(key_size);
    const Lookahead ahead = fetching(kValues, first_key_, 0, 1);
    b.loop("keys", 0, ceil_div(count_, vectors_), [&](const Expr& number) {
      std::vector<Expr> own;
      for (int64_t k = 0; k < vectors_; ++k)
        own.push_back(b.let(first_key_ + min(number * vectors_ + k, count_ - 1), "key"));
      for (const Expr& line : ahead ? ahead(number * vectors_, vectors_) : std::vector<Expr>())
        b.prefetch(line, 2);
      RegisterTile tile(b, instruction, height, vectors_);
      tile.multiply(
          {std::ssize(vectors), std::ssize(vectors),
           [&](int64_t row, const Expr& step) {
             return vector_at(queries_, (first_head + row) * in_whole_vectors(key_size) + step * lanes);
           },
           [&](int64_t k, const Expr& step) { return cached(kKeys, own[k], vectors.at(step->integer)); }});
      tile.store(at(products_, number * vectors_ * lanes), products_length_);
    });
  }

  // One step of the online softmax for one head. `row` is that head's row in the register tile.
  void weigh_scores(const Expr& head, const Expr& row) {
    const Expr state = b.let(state_of(head), "state");
    const Expr weights = at(weights_, row * schedule.k_block);
    const Expr before = b.let(vector_at(state, 0), "before");
    const Expr top = b.declare(before, "top");
    b.loop("keys", 0, ceil_div(count_, lanes), [&](const Expr& vector) {
      std::vector<Expr> products;
      for (int64_t k = 0; k < lanes; ++k)
        products.push_back(vector_at(products_, row * products_length_ + (vector * lanes + k) * lanes));
      const Lanes own(lanes, first_key_ + vector * lanes, max(count_ - vector * lanes, 1));
      Expr score = computed(capped(op, b.let(sum_each(products))));
      if (op.bias.body.defined())
        score =
            biased(op, score,
                   vectorizer->value(
                       formula_at(op.bias, {batch_, key_head_ * group + head, query_, own.index()}), own));
      score = b.let(select(own.mask(), score, real(-HUGE_VAL)), "score");
      b.store(at(weights, vector * lanes), score);
      b.assign(top, max(top, score));
    });
    const Expr highest = b.let(
        broadcast(join_lanes(top, [](const Expr& x, const Expr& y) { return max(x, y); }), lanes), "highest");
    const Expr total = b.declare(real(0, instruction.accumulator), "total");
    b.loop("keys", 0, ceil_div(count_, lanes), [&](const Expr& vector) {
      const Expr weight = b.let(power(b.let(vector_at(weights, vector * lanes)), highest), "weight");
      b.store(at(weights, vector * lanes), weight);
      b.assign(total, total + weight);
    });
    const Expr factor = b.let(power(before, highest), "factor");
    b.store(at(factors_, row * lanes), factor);
    b.store(state, highest);
    b.store(at(state, total_place()), fma(vector_at(state, total_place()), factor, total));
  }

  // results = results * factor + weights x V, while the next block's keys are prefetched.
  void multiply_values(const Expr& first_head, int64_t height) {
    const std::vector<Lanes> vectors = vectors_of(value_size);
    const int64_t passes = ceil_div(std::ssize(vectors), vectors_)->integer;
    for (int64_t pass = 0; pass < passes; ++pass) {
      const int64_t first = pass * vectors_;
      RegisterTile tile(b, instruction, height, std::min(vectors_, std::ssize(vectors) - first));
      tile.multiply({count_,
                     2,
                     [&](int64_t row, const Expr& key) {
                       return load({DType::float32}, at(weights_, row * schedule.k_block + key), false);
                     },
                     [&](int64_t vector, const Expr& key) {
                       return cached(kValues, first_key_ + key, vectors[first + vector]);
                     },
                     {fetching(kKeys, first_key_ + count_, pass, passes)}});
      tile.update_stored(at(state_of(first_head), results_place() + first * lanes), state_length_,
                         [&](int64_t row, int64_t vector, const Expr& old) {
                           return fma(old, vector_at(factors_, row * lanes), tile.at(row, vector));
                         });
    }
  }

  // Rescales each slice's softmax state to the highest score of all, and sums them into the first slice's.
  void join_slices(const Expr& head, int64_t slices) {
    const Expr highest = b.declare(vector_at(state_of(head), 0), "highest");
    b.loop("slice", 1, slices,
           [&](const Expr& slice) { b.assign(highest, max(highest, vector_at(state_of(head, slice), 0))); });
    b.loop("slice", 0, slices, [&](const Expr& slice) {
      const Expr factor = b.let(power(b.let(vector_at(state_of(head, slice), 0)), highest), "factor");
      b.loop("k", 1, state_length_ / lanes, [&](const Expr& k) {
        const Expr before = select(slice > 0, vector_at(state_of(head), k * lanes), real(0));
        b.store(at(state_of(head), k * lanes),
                fma(vector_at(state_of(head, slice), k * lanes), factor, before));
      });
    });
  }

  void finish(int64_t slices) {
    b.loop("head", 0, group, [&](const Expr& head) {
      if (slices > 1) join_slices(head, slices);
      const Expr total =
          b.let(join_lanes(b.let(vector_at(state_of(head), total_place())), std::plus<Expr>()), "total");
      for (const Lanes& own : vectors_of(value_size)) {
        vectorizer->store(vectorizer->output(), {batch_, key_head_ * group + head, query_, own.index()},
                          normalized(op, vector_at(state_of(head), results_place() + own.first), total), own);
      }
    });
  }

  const RowTiling tiling_{group, schedule.tile.rows};
  // The tile's width: keys in Q x K^T, and vectors of a value in weights x V.
  const int64_t vectors_ = schedule.tile.columns / lanes;
  const int64_t state_length_ = results_place() + in_whole_vectors(value_size);
  const int64_t products_length_ = (schedule.k_block + vectors_) * lanes;

  const Expr queries_ = local(group * in_whole_vectors(key_size));
  const Expr products_ = local(tiling_.height() * products_length_);
  const Expr weights_ = local(tiling_.height() * schedule.k_block);
  const Expr factors_ = local(tiling_.height() * lanes);
  const Expr own_states_ = local(group * state_length_);

  Expr batch_;
  Expr query_;
  Expr key_head_;
  Expr states_;
  Expr first_key_;
  Expr count_;  // Of the block's keys.
};

}  // namespace

Kernel lower_along_heads(const Task& task, const Target& target, const AttentionSchedule& schedule) {
  return AlongHeads(task, target, schedule).emit();
}

}  // namespace hone
