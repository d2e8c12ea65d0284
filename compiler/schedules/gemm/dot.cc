// The dot family: matmuls and convolutions of integers or of bfloat16, by instructions that sum several steps
// of k.
//
//   stage the left operand, if its runs are not whole words where it lies         (a phase of its own)
//   for each batch, block of panels and block of rows                             (shared among the parts)
//     pack the block's rows, unless they are read in place
//     for each panel, which is packed now unless that was done at build time
//       for each tile of rows: for each word of k: tile += left[rows, word] . right[word, panel]
//         finish the tile with the epilogue
//
// Where the instruction multiplies matrices, each of a tile's rows stands for a pair. Where it takes only
// unsigned bytes, the right operand is stored 128 higher, and each row's totals start at minus that surplus.
#include "compiler/schedules/gemm/dot.h"

#include <algorithm>

#include "compiler/schedules/dsp_knobs.h"
#include "compiler/schedules/gemm/dot_panels.h"
#include "compiler/schedules/gemm/dot_rows.h"
#include "compiler/schedules/vector/blocks.h"
#include "compiler/schedules/vector/stage_loops.h"

namespace hone {
namespace {

// Flipping them adds 128 to each int8 of a word.
constexpr auto kSignBits = static_cast<int32_t>(0x80808080);

class DotKernel {
 public:
  DotKernel(const Task& task, const Target& target, const DotSchedule& schedule)
      : task_(task),
        target_(target),
        schedule_(schedule),
        product_(task, target),
        type_{product_.total_dtype(), static_cast<int>(target.vector_bytes / kWordBytes)},
        width_(schedule.tile.columns),
        together_(product_.rows_together()),
        tiling_(ceil_div(product_.rows, together_), schedule.tile.rows / together_),
        panels_(ceil_div(product_.columns, width_)),
        row_blocks_(tiling_.tiles(), ceil_div(schedule.m_block, together_ * tiling_.height())->integer),
        panel_blocks_(panels_, ceil_div(schedule.n_block, width_)->integer),
        prepacked_(is_prepacked(task)),
        vectorizer_(b_, task, target) {}

  Kernel emit() {
    left_ = vectorizer_.memory_of(0).address;
    if (!product_.direct) {
      const Expr bytes =
          span_of(product_.left_layout, product_.left_shape) * size_of(product_.element_dtype());
      left_ =
          offset(loop::shared_parameter(), reserve(kernel_.shared_bytes, bytes + product_.word_bytes()), 1);
      kernel_.phases.push_back(stage_left(task_, product_, target_, left_));
    }
    if (schedule_.pack_rows) {
      const Expr words = product_.words() * together_ * together_;
      row_words_ = words->range.max < 16 ? words->range.max : in_odd_lines(words, DType::int32, target_);
      rows_ = add_local(row_blocks_.size * tiling_.height() * row_words_);
    }
    if (product_.word == Word::unsigned_bytes)
      surplus_ = add_local(row_blocks_.size * tiling_.height() * type_.lanes);
    if (prepacked_) {
      const bool is_bytes = schedule_.narrow_weights || product_.has_bytes();
      kernel_.packings[1] =
          pack_right(task_, product_, width_, is_bytes ? DType::int8 : product_.element_dtype());
    } else {
      packed_ = add_local(product_.words() * width_);
    }
    totals_ = add_local(together_ * tiling_.height() * width_);

    const Shape items{product_.batches, panel_blocks_.count, row_blocks_.count};
    b_.share("item", element_count(items), [&](const Expr& item) {
      const Indices at = unflatten(item, items);
      const Block block = block_at(b_.let(at[0], "batch"), b_.let(at[2] * row_blocks_.size, "first"));
      if (schedule_.pack_rows) pack_rows(block);
      if (surplus_.defined()) sum_rows(block);
      for_each_panel(b_, product_.columns, width_, type_, b_.let(at[1] * panel_blocks_.size),
                     panel_blocks_.size, [&](const DotPanel& panel) { emit_panel(block, panel); });
    });
    kernel_.phases.push_back(b_.finish());
    return std::move(kernel_);
  }

 private:
  struct Block {
    Expr batch;
    Expr first_tile;
    Expr tiles;
    Expr first_row;
  };

  Block block_at(const Expr& batch, const Expr& first) {
    return {batch, first, b_.let(min(tiling_.tiles() - first, row_blocks_.size)),
            b_.let(tiling_.first_row(first))};
  }

  Expr add_local(const Expr& words) { return add_local_words(kernel_.local_bytes, words); }

  // `body` gets the position on k's outer axes, and how many words come before it.
  void for_each_run(const std::function<void(const Indices&, const Expr&)>& body) {
    for_each_index(b_, product_.outer_depth, [&](const Indices& outer) {
      body(outer, flatten(outer, product_.outer_depth) * product_.run_words());
    });
  }

  Expr left_position(const Expr& batch, const Expr& row, const Indices& outer) const {
    return position_of(product_.left_layout, product_.left_at(batch, row, outer, 0));
  }

  Expr run_at(const Block& block, const Expr& row, const Indices& outer) {
    return b_.let(offset(left_, left_position(block.batch, row, outer), size_of(left_dtype())), "from");
  }

  DType left_dtype() const { return product_.direct ? task_.inputs[0].type.dtype : product_.element_dtype(); }
  // After the last row, a pair has it again.
  Expr row_of(const Expr& pair, const Expr& which) const {
    return (product_.rows % together_).is(0) ? pair * together_ + which
                                             : min(pair * together_ + which, product_.rows - 1);
  }

  void pack_rows(const Block& block) {
    b_.loop("row", block.first_row, tiling_.first_row(block.first_tile + block.tiles), [&](const Expr& row) {
      for_each_run([&](const Indices& outer, const Expr& before) {
        const Expr from = run_at(block, row_of(row, 0), outer);
        const Expr to = b_.let(
            words_on(rows_, (row - block.first_row) * row_words_ + before * together_ * together_), "to");
        if (together_ == 1) return copy_run(b_, product_, target_, left_dtype(), from, 1, to, product_.depth);
        interleave_rows(b_, from, run_at(block, row_of(row, 1), outer), to, product_.run_words());
      });
    });
  }

  void sum_rows(const Block& block) {
    const Expr count = b_.let(tiling_.first_row(block.first_tile + block.tiles) - block.first_row);
    b_.unrolled("row", count, product_.outer_depth.empty() ? 4 : 1, [&](const Expr& place, int64_t) {
      const Runs runs = [&](const auto& body) {
        if (schedule_.pack_rows) return body(words_on(rows_, place * row_words_));
        for_each_run(
            [&](const Indices& outer, const Expr&) { body(run_at(block, block.first_row + place, outer)); });
      };
      b_.store(
          words_on(surplus_, place * type_.lanes),
          surplus_of_row(b_, type_, runs, schedule_.pack_rows ? product_.words() : product_.run_words()));
    });
  }

  // One step of k of a right operand that is not constant, in the low bits of each lane.
  Expr read_right(const Expr& batch, const Indices& outer, const Expr& k, const Lanes& lanes) {
    // A scalar read has no mask, so an idle vector of a dynamic panel must not make one.
    const Expr inside = lanes.lane.is(0) ? lanes.active > 0 : boolean(true);
    const Indices at = product_.right_at(batch, outer, min(k, product_.depth - 1), lanes.index());
    const Expr value = vectorizer_.value(element_if(inside, 1, task_.inputs[1].type.dtype, at, 0), lanes);
    return select(k < product_.depth, cast(DType::int32, value), 0);
  }

  void pack_panel(const Block& block, const DotPanel& panel) {
    const int64_t bits = 32 / product_.group;
    for_each_run([&](const Indices& outer, const Expr& before) {
      b_.loop("word", 0, product_.run_words(), [&](const Expr& word) {
        for (int64_t vector = 0; vector < panel.vectors(); ++vector) {
          Expr packed = integer(0, type_);
          for (int64_t step = 0; step < product_.group; ++step) {
            const Expr value =
                read_right(block.batch, outer, word * product_.group + step, panel.lanes(vector));
            packed =
                packed + apply(Op::shift_left, {apply(Op::bit_and, {value, (1 << bits) - 1}), step * bits});
          }
          if (surplus_.defined()) packed = apply(Op::bit_xor, {packed, kSignBits});
          b_.store(words_on(packed_, (before + word) * width_ + vector * type_.lanes), packed);
        }
      });
    });
  }

  // Of a word of the packed right operand.
  int64_t stored_bytes() const { return schedule_.narrow_weights ? 2 : product_.word_bytes(); }

  void emit_panel(const Block& block, const DotPanel& panel) {
    if (!prepacked_) pack_panel(block, panel);
    const Expr right = prepacked_
                           ? b_.let(offset(vectorizer_.memory_of(1).address,
                                           (block.batch * panels_ + panel.number) * product_.words() * width_,
                                           stored_bytes()),
                                    "right")
                           : packed_;
    // A DSP fetches a whole panel in the background.
    if (schedule_.prefetch && prepacked_ && target_.is_hexagon()) {
      const int64_t bytes = product_.words()->integer * width_ * stored_bytes();
      b_.when(panel.number + 1 < panels_, [&] { b_.prefetch(offset(right, bytes, 1), 2, bytes); });
    }
    b_.loop("tile", 0, block.tiles, [&](const Expr& place) {
      tiling_.dispatch(b_, block.first_tile + place, [&](int64_t height, const RowTiling::RowAt& row_at) {
        RegisterTile tile(b_, height, together_ * panel.vectors(), type_, product_.word);
        for (int64_t row = 0; surplus_.defined() && row < height; ++row)
          tile.start_row(
              row, load(type_, words_on(surplus_, (row_at(row) - block.first_row) * type_.lanes), false));
        add_products(tile, block, right, place, height, row_at);
        tile.store(totals_, width_);
        b_.loop("row", 0, together_ * height, [&](const Expr& row) {
          const Expr own = row_of(row_at(row / together_), row % together_);
          const auto result_at = [&](const Expr& column) {
            return product_.result_at(block.batch, own, column);
          };
          const Expr totals = words_on(totals_, row * width_);
          if (target_.has_float_vectors || fits_hvx(task_))
            return panel.finish(b_, vectorizer_, task_.output.type.dtype, totals, result_at);
          b_.loop("column", 0, panel.columns, [&](const Expr& column) {
            vectorizer_.finish({{result_at(panel.number * width_ + column),
                                 {},
                                 load({type_.dtype}, words_on(totals, column), false)}});
          });
        });
      });
    });
  }

  void add_products(RegisterTile& tile, const Block& block, const Expr& right, const Expr& place,
                    int64_t height, const RowTiling::RowAt& row_at) {
    const int64_t sharers = std::clamp<int64_t>(task_.typical(tiling_.tiles()), 1, row_blocks_.size);
    const Lookahead ahead = share_of_next(right, product_.words(), width_ * stored_bytes(), sharers, place);
    // `position` is a row's, in bytes from `base`. Rows that lie a fixed distance apart share one address
    // register.
    const auto add_run = [&](const Expr& base, const std::function<Expr(int64_t)>& position,
                             const Expr& before, const Expr& words) {
      std::vector<Expr> starts;
      for (int64_t row = 0; row < height; ++row) {
        const Expr apart = position(row) - position(0);
        starts.push_back(row > 0 && apart.as_integer() ? offset(starts[0], apart, 1)
                                                       : b_.let(offset(base, position(row), 1), "left"));
      }
      tile.add_products(
          words, schedule_.unroll,
          [&](int64_t row, const Expr& word) {
            const bool shares = starts[row]->op == Op::offset;
            const Expr& start = shares ? starts[row]->args[0] : starts[row];
            const int lanes = static_cast<int>(together_ * together_);
            return load({DType::int32, lanes},
                        offset(start, (shares ? starts[row]->args[1] : 0) + word * lanes * kWordBytes, 1),
                        !schedule_.pack_rows);
          },
          [&](int64_t vector, const Expr& word) {
            const Expr address =
                offset(right, (before + word) * width_ + vector * type_.lanes / together_, stored_bytes());
            if (!schedule_.narrow_weights) return load({DType::int32, type_.lanes}, address, prepacked_);
            return reinterpret(DType::int32,
                               cast(DType::int16, load({DType::int8, 2 * type_.lanes}, address, true)));
          },
          schedule_.prefetch && !target_.is_hexagon()
              ? [&](const Expr& word, int64_t count) { return ahead(before + word, count); }
              : Lookahead());
    };
    if (schedule_.pack_rows) {
      return add_run(
          rows_, [&](int64_t row) { return (row_at(row) - block.first_row) * row_words_ * kWordBytes; }, 0,
          product_.words());
    }
    for_each_run([&](const Indices& outer, const Expr& before) {
      add_run(
          left_,
          [&](int64_t row) {
            return left_position(block.batch, row_at(row), outer) * size_of(product_.element_dtype());
          },
          before, product_.run_words());
    });
  }

  const Task& task_;
  const Target& target_;
  const DotSchedule& schedule_;
  DotProduct product_;
  Type type_;         // Of a vector of totals.
  int64_t width_;     // Of a panel.
  int64_t together_;  // The product's rows in one of a tile's.
  RowTiling tiling_;
  Expr panels_;
  Blocks row_blocks_;  // Of tiles.
  Blocks panel_blocks_;
  bool prepacked_;
  loop::Builder b_;
  Vectorizer vectorizer_;
  Kernel kernel_;
  Expr left_;
  Expr rows_;  // The block's, if they are packed.
  int64_t row_words_ = 0;
  Expr packed_;   // The current panel, if it is packed as the kernel runs.
  Expr surplus_;  // A vector for each of the block's rows, for Word::unsigned_bytes.
  Expr totals_;
};

}  // namespace

Kernel lower_dot(const Task& task, const Target& target, const DotSchedule& schedule) {
  return DotKernel(task, target, schedule).emit();
}

}  // namespace hone
